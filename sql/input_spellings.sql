-- Whether a column of a text file holds numbers, by its first values. A leading zero makes it a code.
SELECT avg((value SIMILAR TO '[-+]?[$€£¥]?(\d*|\d{{1,3}}([.,]\d{{3}})+)([.,]\d+)?([eE][-+]?\d+)?%?')::INT) >= 0.95
       AND NOT bool_or(value SIMILAR TO '0\d+')
FROM (SELECT {column} AS value FROM {relation} WHERE NOT {is_missing} LIMIT 10000)
