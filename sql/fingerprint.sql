-- One row per period that has rows: enough to see whether any of them changed.
SELECT epoch_us(min({time})) AS "at",
       count(*) AS n,
       sum((hash({columns}) >> 32)::BIGINT)::BIGINT AS digest,  -- 32 bits each, so that the sum fits 64
       {first_at} AS first_at,
       min({id})::BIGINT AS lowest_id,
       max({id})::BIGINT AS highest_id
FROM {relation}
GROUP BY {period}
