-- Predictions with no amount, of a monitor that has `predictions.amount`.
ALTER TABLE internal.profile ADD COLUMN n_missing_amounts BIGINT DEFAULT 0;
ALTER TABLE internal.days ADD COLUMN n_missing_amounts BIGINT DEFAULT 0;

CREATE OR REPLACE VIEW data_quality AS
SELECT monitor, day, n_rows - n_shadow AS n_rows, greatest(n_rows - n_shadow - n_predictions, 0) AS n_duplicates,
       n_bad_scores, n_labeled, n_bad_labels, passed, problems, final_on IS NOT NULL AS is_final,
       n_bad_decisions, n_bad_weights, n_missing_ids, n_disagreements, n_early_labels, n_shadow,
       n_bad_boxes, n_unknown_classes, kept, other_configuration, is_short,
       n_relabeled, n_cross_checked, n_disputed, n_tied, n_missing_amounts
FROM internal.days;
