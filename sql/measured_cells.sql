-- One row: how many cells of ranks, and how many rows of bins, these days have.
SELECT coalesce(sum(if(is_also_overall, 2 * n_cells, n_cells)), 0),
       (SELECT count(*) FROM internal.bins WHERE monitor = $1 AND day BETWEEN $2 AND $3)
FROM internal.ranks
WHERE monitor = $1 AND day BETWEEN $2 AND $3
