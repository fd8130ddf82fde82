-- Abstentions, and the votes of several reviewers.
ALTER TABLE internal.metrics ADD COLUMN coverage DOUBLE;
ALTER TABLE internal.metrics ADD COLUMN accuracy_answered DOUBLE;

CREATE TABLE internal.votes (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, verdict VARCHAR, agreeing DOUBLE,
    n BIGINT, n_judged BIGINT, n_reviewer_right BIGINT, n_model_right BIGINT
);

ALTER TABLE internal.profile ADD COLUMN n_bad_abstentions BIGINT DEFAULT 0;
ALTER TABLE internal.profile ADD COLUMN n_relabeled BIGINT DEFAULT 0;
ALTER TABLE internal.profile ADD COLUMN n_cross_checked BIGINT DEFAULT 0;
ALTER TABLE internal.profile ADD COLUMN n_disputed BIGINT DEFAULT 0;
ALTER TABLE internal.profile ADD COLUMN n_tied BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_bad_abstentions BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_relabeled BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_cross_checked BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_disputed BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_tied BIGINT DEFAULT 0;

CREATE OR REPLACE VIEW metrics AS
SELECT m.*, e.estimated_recall, e.estimated_precision
FROM internal.metrics AS m
LEFT JOIN internal.estimates AS e
    ON m.monitor = e.monitor AND m.day = e.day AND m.window_days = e.window_days
    AND m.segment IS NOT DISTINCT FROM e.segment AND m.segment_value IS NOT DISTINCT FROM e.segment_value
    AND m.class IS NOT DISTINCT FROM e.class;

CREATE OR REPLACE VIEW data_quality AS
SELECT monitor, day, n_rows - n_shadow AS n_rows, greatest(n_rows - n_shadow - n_predictions, 0) AS n_duplicates,
       n_bad_scores, n_labeled, n_bad_labels, passed, problems, final_on IS NOT NULL AS is_final,
       n_bad_decisions, n_bad_weights, n_missing_ids, n_disagreements, n_early_labels, n_shadow,
       n_bad_boxes, n_unknown_classes, kept, other_configuration, is_short,
       n_relabeled, n_cross_checked, n_disputed, n_tied
FROM internal.days;

-- `bins` has always held abstentions, and `confusion` has not. With several classes, `bins` names the true one.
INSERT INTO internal.confusion (monitor, day, segment, segment_value, actual, predicted, n, weight)
SELECT monitor, day, segment, segment_value, class, NULL, sum(n), sum(weight)
FROM internal.bins JOIN internal.profile USING (monitor, day)
WHERE kind = 'multiclass' AND flagged = -1 AND actual = if(class IS NULL, -1, 1)
GROUP BY monitor, day, segment, segment_value, class;

-- Days with abstentions are read once more, for those cells and for their data quality. A multiclass day is left
-- for the user's own backfill if reading it would restate it: its bad labels may be new classes, and an abstention
-- no longer has a confidence.
INSERT INTO internal.pending (monitor, day, reason)
SELECT monitor, day, 'backfill'
FROM internal.bins JOIN internal.days USING (monitor, day)
WHERE flagged = -1 AND kept IS NULL
GROUP BY monitor, day
HAVING count(class) = 0 OR (max(n_bad_labels) = 0 AND max(bin) = -1);
