"""Which days changed, which keep their stored figures, and which are final. Pure functions."""
