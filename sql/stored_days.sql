-- One row per day that has figures, with whether they are kept and whether its labels were complete at the last run.
SELECT day, profile.kept, profile.lost, final_on IS NOT NULL AS is_final
FROM internal.profile LEFT JOIN internal.days USING (monitor, day)
WHERE monitor = ?
