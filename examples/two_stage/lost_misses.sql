-- Which stage lost the misses: one row for every seventh day back from the latest, covering the 7 days up to it.
-- The system's misses are the screen's plus the check's, and its recall is the product of theirs.
SELECT day AS week_ending,
       any_value(fn) FILTER (monitor = 'system')::INT AS missed,
       any_value(fn) FILTER (monitor = 'screen')::INT AS by_screen,
       any_value(fn) FILTER (monitor = 'check')::INT AS by_check,
       round(any_value(recall) FILTER (monitor = 'screen'), 3) AS screen_recall,
       round(any_value(recall) FILTER (monitor = 'check'), 3) AS check_recall,
       round(any_value(recall) FILTER (monitor = 'system'), 3) AS system_recall
FROM metrics
WHERE window_days = 7 AND segment IS NULL AND ((SELECT max(day) FROM metrics) - day) % 7 = 0
GROUP BY day
ORDER BY day;
