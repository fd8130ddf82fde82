-- One row per prediction row and label row, where a label belongs to the day of its id's latest prediction.
(SELECT *, {day}::DATE AS made_on FROM {left})
LEFT JOIN (
    SELECT * EXCLUDE (moment)
    FROM (SELECT *, {known} AS moment FROM {right})
    ASOF JOIN (SELECT {ids}, {made} AS moment, {day}::DATE AS made_on FROM ({all}))
    USING ({ids}, moment)
) USING ({ids}, made_on)
