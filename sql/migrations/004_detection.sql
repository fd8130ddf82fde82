-- A detector's `matches` tally, from which average precision is measured. detection/ranks.py says what a row holds.
CREATE TABLE internal.matches (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, segment VARCHAR, segment_value VARCHAR, class VARCHAR,
    first_image BIGINT, scores DOUBLE[], sizes INTEGER[], marked BOOLEAN[], hits INTEGER[], ignored INTEGER[]
);
