-- JSON for text that Python, numpy, PostgreSQL or a model server printed: [0.1 0.9], {{0.1,0.9}}, 0.1,0.9, {{'a': None}}.
list_transform([{text}], lambda _text: CASE
    WHEN json_valid(_text) THEN _text
    WHEN _text SIMILAR TO '\s*(array\(|tensor\(|c)?[[({{]*\s*({number}[\s,]*)+[])}}]*(, *dtype=[\w.]+\))?\s*'
        THEN to_json(regexp_extract_all(split_part(_text, 'dtype', 1), '{number}')::DOUBLE[])::VARCHAR
    ELSE replace(replace(replace(
        regexp_replace(
            regexp_replace(_text, 'np\.\w+\(([^()]*)\)', '\1', 'g'),
            '"((?:[^"\\]|\\.)*)"|''([^''"\\]*)''', '"\1\2"', 'g'),
        ': None', ': null'), ': True', ': true'), ': False', ': false')
END)[1]
