-- What it takes to tell rows that moved from rows that left, and to say what a kept day lacks.
ALTER TABLE internal.fingerprints ADD COLUMN first_row BIGINT;
ALTER TABLE internal.fingerprints ADD COLUMN last_row BIGINT;

ALTER TABLE internal.profile ADD COLUMN lost VARCHAR;            -- of a day that is kept as a loss: see history/losses.py
ALTER TABLE internal.profile ADD COLUMN lost_where VARCHAR;      -- the segment or slice, if it is about one
ALTER TABLE internal.profile ADD COLUMN kept_on DATE;            -- the last as-of day that the sources bore it out
ALTER TABLE internal.profile ADD COLUMN missed_labels BOOLEAN;   -- labels came for it after that
ALTER TABLE internal.profile ADD COLUMN kind VARCHAR;            -- of the model that it was read as
ALTER TABLE internal.profile ADD COLUMN negative_class VARCHAR;

ALTER TABLE internal.days ADD COLUMN lost VARCHAR;
ALTER TABLE internal.days ADD COLUMN lost_where VARCHAR;
ALTER TABLE internal.days ADD COLUMN is_short BOOLEAN DEFAULT false;
ALTER TABLE internal.days ADD COLUMN other_outcome BOOLEAN DEFAULT false;

CREATE OR REPLACE VIEW data_quality AS
SELECT monitor, day, n_rows - n_shadow AS n_rows, greatest(n_rows - n_shadow - n_predictions, 0) AS n_duplicates,
       n_bad_scores, n_labeled, n_bad_labels, passed, problems, final_on IS NOT NULL AS is_final,
       n_bad_decisions, n_bad_weights, n_missing_ids, n_disagreements, n_early_labels, n_shadow,
       n_bad_boxes, n_unknown_classes, kept, other_configuration, is_short
FROM internal.days;

UPDATE internal.profile AS profile
SET kind = CASE
    WHEN monitor IN (SELECT monitor FROM internal.matches) THEN 'detection'
    WHEN (monitor, day) IN (SELECT monitor, day FROM internal.bins WHERE class IS NOT NULL) THEN 'multiclass'
    ELSE 'binary'
END;
