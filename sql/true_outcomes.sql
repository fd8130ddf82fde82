-- One row: how many rows have some true outcome, several, and all of them false.
SELECT count(*) FILTER (contains(marks, '1')),
       count(*) FILTER (marks LIKE '%1%1%'),
       count(*) FILTER (trim(marks, '0') = '')
FROM (SELECT concat({marks}) AS marks FROM {relation})
