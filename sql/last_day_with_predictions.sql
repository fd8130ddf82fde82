-- One row: the last day up to a given one that has predictions.
SELECT max(day) FROM internal.bins WHERE monitor = ? AND day <= ?
