-- One row per prediction row and each of its id's label rows that came in the days after it, or one with no label.
(
    SELECT p.*, l.* EXCLUDE ({ids})
    FROM {left} AS p LEFT JOIN {right} AS l
        ON {same_ids} AND {known} BETWEEN {made} AND {made} + INTERVAL {hours} HOUR
)
