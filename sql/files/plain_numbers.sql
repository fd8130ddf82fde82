-- One row about a column of text: how much of it DuckDB reads as numbers, and whether those show the decimal mark.
SELECT count(*) AS filled,
       count(*) FILTER (number IS NULL) AS odd,
       bool_or(number IS NOT NULL AND contains(value, '.') AND NOT either) AS has_point,
       min(value) FILTER (either AND number IS NOT NULL) AS ambiguous
FROM (
    SELECT {value} AS value, TRY_CAST({value} AS DOUBLE) AS number,
           CASE WHEN {value} ^@ '0' THEN false ELSE {value} SIMILAR TO '{either}' END AS either
    FROM part
    WHERE {value} IS NOT NULL
)
