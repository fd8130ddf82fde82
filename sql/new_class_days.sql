-- One row per day and true class that the model cannot answer: it is not among $declared, and has only true rows.
SELECT day, class
FROM internal.bins
WHERE monitor = $monitor AND segment IS NULL AND class IS NOT NULL AND NOT list_contains($declared, class)
  AND day BETWEEN $first AND $last
GROUP BY day, class
HAVING min(actual) = 1 AND max(flagged) < 1
