-- One row per prediction on the chosen days whose id has one of these hashes.
SELECT ({row} >> 1)::BIGINT AS "row", epoch_us("at") AS "at"
FROM ({predictions})
WHERE {days} AND ({row} >> 1)::BIGINT IN (SELECT unnest(?::BIGINT[]))
