-- One row per monitor: the seconds that its last run of command $1 took.
SELECT monitor, arg_max(epoch(finished_at - started_at), started_at) FROM internal.runs WHERE command = $1 GROUP BY ALL
