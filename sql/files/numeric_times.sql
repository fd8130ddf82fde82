-- One row about the times that are written as numbers: enough to tell what they count.
SELECT avg(({value} SIMILAR TO '{packed}')::INT) AS packed_share,
       max(length(split_part({value}, '.', 1))) AS longest,
       avg(({number} {serial_days})::INT) AS serial_share,
       bool_or({number} % 1 > 0) AS has_fractions,
       min({value}) FILTER ({value} SIMILAR TO '{rounded}') AS rounded
FROM {relation}
WHERE {value} SIMILAR TO '{any_number}'
