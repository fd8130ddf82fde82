-- One row per day and slice of a segment that has predictions.
SELECT DISTINCT day, segment_value FROM internal.bins WHERE monitor = ? AND segment = ?
