-- Tallies and the tables measured from them. tallies/schema.py says what a row of each tally stands for.
CREATE SCHEMA internal;
CREATE TABLE internal.migrations (number INTEGER NOT NULL, applied_at TIMESTAMPTZ NOT NULL);
CREATE TABLE internal.facts (monitor VARCHAR NOT NULL, name VARCHAR NOT NULL, value VARCHAR NOT NULL);

-- What each side of the sources held on a day when it was last surveyed, and the settings for that day.
CREATE TABLE internal.fingerprints (
    monitor VARCHAR NOT NULL, side VARCHAR NOT NULL, day DATE NOT NULL, n BIGINT, digest BIGINT, first_at BIGINT
);

-- Work that is known and not yet done: one row per day and reason.
CREATE TABLE internal.pending (monitor VARCHAR NOT NULL, day DATE NOT NULL, reason VARCHAR NOT NULL);

CREATE TABLE internal.confusion (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, segment VARCHAR, segment_value VARCHAR,
    actual VARCHAR, predicted VARCHAR, n BIGINT, weight DOUBLE
);

CREATE TABLE internal.bins (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, segment VARCHAR, segment_value VARCHAR, class VARCHAR,
    bin TINYINT, flagged TINYINT, actual TINYINT, n BIGINT, weight DOUBLE, weight_sq DOUBLE,
    score_sum DOUBLE, log_loss_sum DOUBLE, brier_sum DOUBLE
);

-- store/packing.py says what these two hold.
CREATE TABLE internal.arrivals (
    monitor VARCHAR NOT NULL, day DATE NOT NULL,
    runs STRUCT(segment VARCHAR, segment_value VARCHAR, class VARCHAR, size INTEGER)[],
    n_cells BIGINT, packed BLOB USING COMPRESSION uncompressed
);

CREATE TABLE internal.ranks (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, segment VARCHAR, segment_value VARCHAR, class VARCHAR,
    n_cells BIGINT, packed BLOB USING COMPRESSION uncompressed
);

CREATE TABLE internal.label_days (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, label_day DATE NOT NULL,
    n_labeled BIGINT, n_positive BIGINT, n_bad_labels BIGINT
);

-- The `profile` tally, and how the day was folded.
CREATE TABLE internal.profile (
    monitor VARCHAR NOT NULL, day DATE NOT NULL,
    n_predictions BIGINT, n_shadow BIGINT, n_bad_scores BIGINT, n_out_of_range BIGINT, n_bad_decisions BIGINT,
    n_bad_weights BIGINT, n_missing_ids BIGINT, n_unusable BIGINT, n_matched BIGINT, n_disagreements BIGINT,
    n_early_labels BIGINT, n_bad_boxes BIGINT, n_unknown_classes BIGINT, n_unusable_bad_labels BIGINT,
    n_rows BIGINT,            -- in the source, repeats included
    n_labeled BIGINT,
    settings BIGINT,          -- the fingerprint of the settings it was folded under
    content BIGINT,           -- a fingerprint of its counts
    has_negatives BOOLEAN,    -- false while missing = "negative" still waits
    probabilities BOOLEAN,
    is_cut_finely BOOLEAN,    -- whether its ranks are
    suite_problems VARCHAR[],
    kept VARCHAR              -- "retention" or "loss" if the source no longer bears these figures out
);

-- Every calendar day of a monitor's history, as validated.
CREATE TABLE internal.days (
    monitor VARCHAR NOT NULL, day DATE NOT NULL,
    n_predictions BIGINT, n_shadow BIGINT, n_bad_scores BIGINT, n_out_of_range BIGINT, n_bad_decisions BIGINT,
    n_bad_weights BIGINT, n_missing_ids BIGINT, n_unusable BIGINT, n_matched BIGINT, n_disagreements BIGINT,
    n_early_labels BIGINT, n_bad_boxes BIGINT, n_unknown_classes BIGINT, n_unusable_bad_labels BIGINT,
    n_rows BIGINT, n_labeled BIGINT, n_bad_labels BIGINT,
    kept VARCHAR, other_configuration BOOLEAN, final_on DATE, passed BOOLEAN, problems VARCHAR
);

-- A day's quality from `known_on` until its next row.
CREATE TABLE internal.verdicts (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, known_on DATE NOT NULL, passed BOOLEAN, problems VARCHAR
);

CREATE TABLE internal.metrics (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, window_days INTEGER NOT NULL,
    segment VARCHAR, segment_value VARCHAR, class VARCHAR, is_final BOOLEAN,
    n BIGINT, n_labeled BIGINT, tp DOUBLE, fp DOUBLE, fn DOUBLE, tn DOUBLE,
    prevalence DOUBLE, accuracy DOUBLE, majority_accuracy DOUBLE, balanced_accuracy DOUBLE,
    "precision" DOUBLE, recall DOUBLE, specificity DOUBLE, fpr DOUBLE, f1 DOUBLE, f_beta DOUBLE, mcc DOUBLE,
    cost DOUBLE, roc_auc DOUBLE, average_precision DOUBLE, log_loss DOUBLE, brier DOUBLE, ece DOUBLE,
    mean_score DOUBLE, flag_rate DOUBLE,
    recall_lower DOUBLE, recall_upper DOUBLE, precision_lower DOUBLE, precision_upper DOUBLE,
    micro_f1 DOUBLE, weighted_precision DOUBLE, weighted_recall DOUBLE, weighted_f1 DOUBLE,
    map DOUBLE, map_50 DOUBLE
);

CREATE TABLE internal.restatements (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, run_id VARCHAR NOT NULL, restated_at TIMESTAMPTZ NOT NULL,
    reason VARCHAR NOT NULL, was_final BOOLEAN,
    n_before BIGINT, n_after BIGINT, n_labeled_before BIGINT, n_labeled_after BIGINT
);

CREATE TABLE internal.runs (
    monitor VARCHAR NOT NULL, run_id VARCHAR NOT NULL, command VARCHAR NOT NULL, as_of DATE,
    started_at TIMESTAMPTZ NOT NULL, finished_at TIMESTAMPTZ NOT NULL, status VARCHAR NOT NULL,
    days_folded BIGINT, rows_read BIGINT, days_restated BIGINT, n_undated BIGINT, n_stray BIGINT,
    n_unknown_images BIGINT, error VARCHAR
);

CREATE VIEW confusion_counts AS
SELECT monitor, day, segment, segment_value, actual, predicted, sum(n)::BIGINT AS n, sum(weight) AS weight
FROM internal.confusion
GROUP BY monitor, day, segment, segment_value, actual, predicted;

CREATE VIEW metrics AS SELECT * FROM internal.metrics;

-- Stored bins 0 to 5 are the lowest tenth of scores, and those from 14 on the highest.
CREATE VIEW calibration_bins AS
SELECT monitor, day, segment, segment_value, class, least(greatest(bin - 5, 0), 9)::INTEGER AS bin,
       sum(n)::BIGINT AS n,
       sum(score_sum) / nullif(sum(weight), 0) AS mean_score,
       sum(weight * actual) / nullif(sum(weight), 0) AS positive_rate,
       sum(weight) AS weight
FROM internal.bins JOIN internal.profile USING (monitor, day)
WHERE bin >= 0 AND actual >= 0 AND probabilities AND has_negatives
GROUP BY 1, 2, 3, 4, 5, 6;

CREATE VIEW data_quality AS
SELECT monitor, day, n_rows - n_shadow AS n_rows, greatest(n_rows - n_shadow - n_predictions, 0) AS n_duplicates,
       n_bad_scores, n_labeled, n_bad_labels, passed, problems, final_on IS NOT NULL AS is_final,
       n_bad_decisions, n_bad_weights, n_missing_ids, n_disagreements, n_early_labels, n_shadow,
       n_bad_boxes, n_unknown_classes, kept, other_configuration
FROM internal.days;

CREATE VIEW restatements AS SELECT * FROM internal.restatements;
CREATE VIEW runs AS SELECT * FROM internal.runs;
