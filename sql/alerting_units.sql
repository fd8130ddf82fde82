-- One row per slice and class that a monitor has from a day on.
SELECT DISTINCT segment, segment_value, class FROM internal.bins WHERE monitor = ? AND day >= ?
