-- An expression: the tags that a text spells as JSON, as Python, numpy or PostgreSQL print lists, or between , ; or |.
CASE
    WHEN trim({text}) = '' THEN NULL
    WHEN starts_with({text}, '[') AND json_valid({text}) THEN from_json({text}, '["VARCHAR"]')
    ELSE list_filter(
        list_transform(
            string_split_regex(trim({text}, '[]() ' || chr(123) || chr(125)), '[,;|]|''\s+'''),
            lambda tag: trim(tag, ' "''')
        ),
        lambda tag: tag <> ''
    )
END
