-- One row that changes whenever any of a monitor's stored figures do.
SELECT bit_xor(hash(day, content, settings)), (SELECT count(*) FROM restatements WHERE monitor = $1)
FROM internal.profile
WHERE monitor = $1
