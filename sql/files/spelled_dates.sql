-- One row per date among times that are spelled out: its three fields as written, and what else its times have.
SELECT _t.a, _t.b, _t.c, bool_or(_t.hour <> '') AS has_clock, list(DISTINCT _t.zone) AS zones, min(text) AS example
FROM (SELECT text, {fields} AS _t FROM (SELECT max({value}) AS text FROM part GROUP BY {day}))
WHERE _t.a <> ''
GROUP BY ALL
