-- One row: whether most rows' scores add up to 1, but for rounding.
SELECT avg((abs(total - 1) < {tolerance})::INTEGER) > 0.5 FROM (SELECT {total} AS total FROM {relation} LIMIT 100000)
