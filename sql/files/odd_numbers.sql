-- One row about the values that DuckDB does not read as numbers: which are none, and which decimal mark the rest show.
WITH odd AS (
    -- One fraction tells as much as all of them.
    SELECT if({value} SIMILAR TO '0,\d+', '0,5', {value}) AS value, count(*) AS n
    FROM part
    WHERE {value} IS NOT NULL AND TRY_CAST({value} AS DOUBLE) IS NULL
    GROUP BY 1
)
SELECT sum(if(missing, n, 0)) AS n_missing,
       sum(if(point OR comma OR missing, 0, n)) AS junk,
       min(value) FILTER (NOT (point OR comma OR missing)) AS example,
       bool_or(point AND NOT comma) AS has_point,
       bool_or(comma AND NOT point) AS has_comma,
       min(value) FILTER (point AND comma AND bare SIMILAR TO '{either}') AS ambiguous
FROM (
    SELECT *, bare SIMILAR TO '{with_point}' AS point, bare SIMILAR TO '{with_comma}' AS comma, {is_missing} AS missing
    FROM (SELECT *, {bare} AS bare FROM odd)
)
