-- One row for a monitor, with the fields of `Runs` in store/runs.py. Times are seconds since 1970.
SELECT
    epoch(max(finished_at)),
    epoch(max(finished_at) FILTER (command = 'run' AND status = 'ok')),
    coalesce(last(error ORDER BY finished_at), last(error ORDER BY finished_at) FILTER (command = 'run')),
    coalesce(arg_max(n_undated, finished_at) FILTER (status = 'ok'), 0),
    coalesce(arg_max(n_stray, finished_at) FILTER (status = 'ok'), 0),
    coalesce(arg_max(n_unknown_images, finished_at) FILTER (status = 'ok'), 0)
FROM runs
WHERE monitor = ?
