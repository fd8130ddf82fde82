"""Object detection: matching boxes, after which a detection is a scored row like any other."""
