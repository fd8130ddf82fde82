-- One row per day, watched slice and class: the sums that need no labels. They follow from `bins`, and are kept so that
-- a run adds up only the days that changed. See store/traffic.py.
CREATE TABLE internal.traffic (
    monitor VARCHAR NOT NULL, day DATE NOT NULL, segment VARCHAR, segment_value VARCHAR, class VARCHAR,
    "rows" DOUBLE, decided DOUBLE, flagged DOUBLE, scored DOUBLE, score_sum DOUBLE, uncertainty_sum DOUBLE
);
