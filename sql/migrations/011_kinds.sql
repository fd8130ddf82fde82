-- Multi-label models, amounts and top-k accuracy. tallies/schema.py says what the rows stand for.
CREATE TABLE internal.amounts (
    monitor VARCHAR NOT NULL, day DATE NOT NULL,
    runs STRUCT(segment VARCHAR, segment_value VARCHAR, class VARCHAR, size INTEGER)[],
    n_cells BIGINT, packed BLOB USING COMPRESSION uncompressed
);

ALTER TABLE internal.bins ADD COLUMN amount_sum DOUBLE;
ALTER TABLE internal.bins ADD COLUMN top_k_sum DOUBLE;
ALTER TABLE internal.strata ADD COLUMN class VARCHAR;
ALTER TABLE internal.label_weights ADD COLUMN class VARCHAR;
ALTER TABLE internal.metrics ADD COLUMN recall_by_amount DOUBLE;
ALTER TABLE internal.metrics ADD COLUMN missed_amount DOUBLE;
ALTER TABLE internal.metrics ADD COLUMN top_k_accuracy DOUBLE;
ALTER TABLE internal.metrics ADD COLUMN hamming_loss DOUBLE;

CREATE OR REPLACE VIEW metrics AS
SELECT m.*, e.estimated_recall, e.estimated_precision
FROM internal.metrics AS m
LEFT JOIN internal.estimates AS e
    ON m.monitor = e.monitor AND m.day = e.day AND m.window_days = e.window_days
    AND m.segment IS NOT DISTINCT FROM e.segment AND m.segment_value IS NOT DISTINCT FROM e.segment_value
    AND m.class IS NOT DISTINCT FROM e.class;
