-- What edits to the sources have restated since the last good run: in this one, or in one that it finishes.
SELECT day, run_id, n_before, n_after, n_labeled_before, n_labeled_after
FROM internal.restatements
WHERE monitor = $monitor
  AND list_has_all($edits, string_split(reason, ', '))
  AND restated_at > (
      SELECT coalesce(max(finished_at), '-infinity') FROM internal.runs WHERE monitor = $monitor AND status = 'ok'
  )
ORDER BY restated_at
