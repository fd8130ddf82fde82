-- Remembered state has a name for every part: see store/state.py.
DELETE FROM internal.facts WHERE value = 'null';

UPDATE internal.facts
SET value = json_object('windows', value -> 0, 'beta', value -> 1, 'costs', value -> 2)
WHERE name = 'measured';

UPDATE internal.facts
SET value = json_object(
    'timed', value -> 'timed', 'settings', value -> 'settings', 'has_labels', value -> 'has_labels',
    'through', value -> '$.on[0]', 'as_of', value -> '$.on[1]',
    'wait_days', value -> '$.on[2]', 'reference', value -> '$.on[3]'
)
WHERE name = 'validated';
