-- One row: whether any list says outright that no tag applies, whether every list is a 0 or 1 for each tag, and
-- the length of the longest.
SELECT bool_or(len(tags) = 0 OR list_contains({words}, lower(tags[1]))),
       bool_and(len(tags) = {n_tags} AND list_has_all(['0', '1', '0.0', '1.0', 'false', 'true'], tags)),
       max(len(tags))
FROM (SELECT {lists} AS tags FROM {relation})
WHERE tags IS NOT NULL
