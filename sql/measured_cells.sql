-- One row: how many cells of ranks, and how many rows of bins, these days have.
SELECT coalesce(sum(n_cells), 0), (SELECT count(*) FROM internal.bins WHERE monitor = $1 AND day BETWEEN $2 AND $3)
FROM internal.every_rank
WHERE monitor = $1 AND day BETWEEN $2 AND $3
