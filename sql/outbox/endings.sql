-- One row per incident or notice whose recovery was announced. An event with no alerts only closed it on one channel.
FROM internal.events
WHERE event = 'resolved' AND alerts <> '[]'
QUALIFY position = min(position) OVER (PARTITION BY monitor, incident_id)
