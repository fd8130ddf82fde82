-- One row per day on which a table's rows differ between this store and another. 80 bits of each leave room for a sum.
SELECT day
FROM (
    SELECT {day} AS day, (md5_number(stored::VARCHAR) >> 48)::HUGEINT AS content FROM store.internal.{table} AS stored
    UNION ALL
    SELECT {day}, -(md5_number(stored::VARCHAR) >> 48)::HUGEINT FROM {other}.internal.{table} AS stored
)
GROUP BY day
HAVING sum(content) <> 0
