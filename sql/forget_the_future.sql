-- Undoes what a run wrote about days that have not come, under a clock that was ahead.
DELETE FROM internal.metrics WHERE monitor = {monitor} AND day > '{through}';
DELETE FROM internal.estimates WHERE monitor = {monitor} AND day > '{through}';
UPDATE internal.runs SET started_at = least(started_at, '{now}'), finished_at = '{now}', as_of = least(as_of, '{through}')
WHERE monitor = {monitor} AND finished_at > '{now}';
