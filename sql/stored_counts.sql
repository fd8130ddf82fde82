-- One row per stored day among those chosen, with the counts that a fresh reading of it is compared with.
SELECT day, final_on IS NOT NULL AS was_final, profile.kept, profile.lost, coalesce(kept_on, $2::DATE) AS kept_on,
       profile.n_rows, profile.n_predictions, profile.n_matched, profile.n_labeled,
       profile.n_predictions - profile.n_bad_scores AS n_scored, content, settings, has_negatives
FROM internal.profile LEFT JOIN internal.days USING (monitor, day)
WHERE monitor = $1 AND {days}
