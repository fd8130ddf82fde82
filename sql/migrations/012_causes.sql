-- What explains each incident, and the rows that are kept in order to find that.

-- The rows drawn from one day of a monitor with `inputs`, as a Parquet file: see causes/drawing.py. They have no ids,
-- and only values that many rows share.
CREATE TABLE internal.drawn_rows (
    monitor VARCHAR NOT NULL,
    day DATE NOT NULL,
    texts VARCHAR[] NOT NULL,    -- the names of its searchable columns of text
    numbers VARCHAR[] NOT NULL,  -- and of numbers
    rows BLOB NOT NULL
);

-- One finding about one incident. Its last three columns are for its chart.
CREATE TABLE internal.causes (
    monitor VARCHAR NOT NULL,
    incident_id VARCHAR NOT NULL,
    rank INTEGER NOT NULL,
    kind VARCHAR NOT NULL,
    headline VARCHAR NOT NULL,
    evidence VARCHAR NOT NULL,
    condition VARCHAR,
    share DOUBLE,
    reference_value DOUBLE,
    observed_value DOUBLE,
    n BIGINT,
    version VARCHAR,
    measure VARCHAR,
    place VARCHAR,
    days STRUCT(day DATE, inside DOUBLE, rest DOUBLE)[]
);

CREATE VIEW causes AS
SELECT monitor, incident_id, rank, kind, condition, share, reference_value, observed_value, n,
       trim(headline || ' ' || evidence) AS message
FROM internal.causes;

ALTER TABLE internal.events ADD COLUMN causes VARCHAR DEFAULT '[]';  -- JSON
ALTER TABLE internal.events ADD COLUMN next_step VARCHAR DEFAULT '';
