-- Labels that are no fair sample. tallies/schema.py and tallies/label_weights.py say what the rows stand for.
CREATE TABLE internal.strata (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, decision SMALLINT, step SMALLINT,
    n BIGINT, n_labeled BIGINT, n_positive BIGINT, n_reviews BIGINT, n_positive_reviews BIGINT
);

CREATE TABLE internal.label_weights (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, decision SMALLINT, from_step SMALLINT, weight DOUBLE, seen VARCHAR
);

ALTER TABLE internal.bins ADD COLUMN basis TINYINT DEFAULT 0;
ALTER TABLE internal.bins ADD COLUMN unseen_weight DOUBLE DEFAULT 0;
ALTER TABLE internal.metrics ADD COLUMN label_basis VARCHAR DEFAULT 'all';

CREATE OR REPLACE VIEW metrics AS
SELECT m.*, e.estimated_recall, e.estimated_precision
FROM internal.metrics AS m
LEFT JOIN internal.estimates AS e
    ON m.monitor = e.monitor AND m.day = e.day AND m.window_days = e.window_days
    AND m.segment IS NOT DISTINCT FROM e.segment AND m.segment_value IS NOT DISTINCT FROM e.segment_value
    AND m.class IS NOT DISTINCT FROM e.class;

-- Days with unlabelled rows are read once more, to count their strata.
INSERT INTO internal.pending (monitor, day, reason)
SELECT monitor, day, 'label weights are due'
FROM internal.days
WHERE kept IS NULL AND n_labeled + n_bad_labels < n_predictions;
