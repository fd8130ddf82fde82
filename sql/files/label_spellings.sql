-- One row: whether a column of labels has codes such as EU, among which NA is one, and whole numbers written as 1,0.
SELECT bool_or(value SIMILAR TO '[A-Z][A-Z]|EMEA|APAC' AND value NOT IN ('NA', 'NO', 'OK')) AS has_region_codes,
       bool_or(value SIMILAR TO '-?\d+,0+') AS has_commas
FROM (SELECT DISTINCT {value} AS value FROM part)
