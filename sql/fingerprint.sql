-- One row per period that has rows: enough to see whether any of them changed.
SELECT epoch_us(min({time})) AS "at",
       count(*) AS n,
       -- The inner hash barely mixes its last column, so two corrections could cancel. 32 bits each fit a sum in 64.
       sum((hash(hash({columns})) >> 32)::BIGINT)::BIGINT AS digest,
       {first_at} AS first_at,
       ({first_row} >> 1)::BIGINT AS first_row,
       ({last_row} >> 1)::BIGINT AS last_row,
       min({id})::BIGINT AS lowest_id,
       max({id})::BIGINT AS highest_id
FROM {relation}
GROUP BY {period}
