-- One row for each day that has strata whose `seen` is among those given: whether they are all of some decision's.
SELECT day, bool_or(is_whole)
FROM (
    SELECT day, bool_and(list_contains($2, seen)) AS is_whole
    FROM internal.label_weights
    WHERE monitor = $1
    GROUP BY day, class, decision
    HAVING bool_or(list_contains($2, seen))
)
GROUP BY day
