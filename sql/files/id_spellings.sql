-- One row: the marks that spreadsheets and pandas have left on a column of ids.
SELECT min({value}) FILTER ({value} LIKE '%E+__' AND {value} SIMILAR TO '{rounded}') AS rounded,
       bool_or({value} LIKE '%.0' OR {value} LIKE '%,0') AS has_points,
       bool_or({value} ^@ '="') AS has_formulas
FROM part
