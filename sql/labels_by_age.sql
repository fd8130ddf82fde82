-- One row per day of predictions and age at which it got labels.
SELECT day, greatest(label_day - day, 0) AS age, n_labeled, n_positive
FROM internal.label_days
WHERE monitor = ? AND day BETWEEN ? AND ? AND (n_labeled <> 0 OR n_positive <> 0)
