-- One row about the times that are written as numbers: enough to tell what they count.
SELECT count(*) AS n,
       count_if({value} SIMILAR TO '{packed}') AS n_packed,
       max(length(split_part({value}, '.', 1))) AS longest,
       count_if({number} {serial_days}) AS n_serial,
       bool_or({number} % 1 > 0) AS has_fractions,
       min({value}) FILTER ({value} SIMILAR TO '{rounded}') AS rounded
FROM part
WHERE {value} SIMILAR TO '{any_number}'
