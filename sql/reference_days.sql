-- One row for each day of a monitor's reference.
SELECT day, is_final FROM reference_days LEFT JOIN data_quality USING (monitor, day) WHERE monitor = ? ORDER BY day
