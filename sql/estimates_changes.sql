-- One row for monitor $1: what decides which of its estimates are out of date. They were last made when the latest
-- restatement was at $2, in microseconds. A restatement for reason $3 changed labels alone, which they do not use.
SELECT min(day) AS first_day, max(day) AS last_day, list(DISTINCT settings ORDER BY settings) AS settings,
       (SELECT epoch_us(max(restated_at)) FROM restatements WHERE monitor = $1) AS restated_at,
       least(
           (SELECT min(day) FROM restatements WHERE monitor = $1 AND epoch_us(restated_at) > $2 AND reason <> $3),
           min(day) FILTER (day NOT IN (SELECT day FROM internal.estimates WHERE monitor = $1 AND is_own_day))
       ) AS first_changed_day
FROM internal.profile
WHERE monitor = $1
