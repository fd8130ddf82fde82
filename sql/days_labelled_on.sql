-- One row per period in which a prediction was made that has one of these labels.
SELECT epoch_us(min("at")) AS "at"
FROM (FROM ({predictions}) WHERE {nearby}) SEMI JOIN ({labels}) USING ({ids})
GROUP BY {period}
