-- One row per period that has detections: a number that changes when they change places among themselves.
SELECT epoch_us(min("at")) AS "at",
       ((sum(mark * box_position::HUGEINT) - min(box_position) * sum(mark)) % (1::BIGINT << 40))::BIGINT AS digest
FROM (SELECT *, (hash(x, y) >> 48)::BIGINT AS mark FROM ({predictions}) WHERE score IS NOT NULL)
GROUP BY {period}
