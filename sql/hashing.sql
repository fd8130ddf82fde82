-- One value that tells this DuckDB's hash function from another's, by its results for each type that a source may hold.
SELECT md5(concat_ws(' ', hash(hash(7, 0.25::DOUBLE, 'north', NULL::INTEGER)), hash(true), hash(-7::TINYINT),
    hash(-7::SMALLINT), hash(-7), hash(-7::BIGINT), hash(1::BIGINT << 40), hash(7::UTINYINT), hash(7::UINTEGER),
    hash(7::UBIGINT), hash(-7::HUGEINT), hash(0.1::FLOAT), hash(0.1::DOUBLE), hash('-0.0'::DOUBLE), hash('nan'::DOUBLE),
    hash(0.25::DECIMAL(9, 4)), hash(0.25::DECIMAL(38, 4)), hash(''), hash('é'), hash(repeat('long text ', 40)),
    hash('bytes'::BLOB), hash('00112233-4455-6677-8899-aabbccddeeff'::UUID), hash(DATE '2026-01-31'), hash(TIME '22:30:00'),
    hash(TIMESTAMP '2026-01-31 22:30:00'), hash(TIMESTAMP_S '2026-01-31 22:30:00'),
    hash(TIMESTAMP_MS '2026-01-31 22:30:00'), hash(TIMESTAMP_NS '2026-01-31 22:30:00'),
    hash(TIMESTAMPTZ '2026-01-31 22:30:00+00'), hash(NULL::VARCHAR), hash([0.5, 0.25]::DOUBLE[]), hash((7, 'north'))))
