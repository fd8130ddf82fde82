-- One row per quarter of an hour that has rows: enough to see whether any of them changed.
SELECT {tick} AS tick,
       count(*) AS n,
       (sum(hash({columns})) % 36028797018963968)::BIGINT AS digest,  -- 2^55, so that a day's sum fits 64 bits
       min({moment}) AS first_at,
       min({id})::BIGINT AS lowest_id,
       max({id})::BIGINT AS highest_id
FROM {relation}
GROUP BY tick
