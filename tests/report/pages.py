"""Reading the data that a page embeds."""

import json
import re

import polars as pl

MARKUP = "</script><b>"


def sections(path):
    def frame(found):
        if "$columns" not in found:
            return found
        return pl.DataFrame(found["$rows"], found["$columns"], orient="row", infer_schema_length=None)

    texts = re.findall(r"<script [^>]*data-section=[^>]*>(.*?)</script>", path.read_text(encoding="utf-8"))
    return {section["name"]: section for section in (json.loads(text, object_hook=frame) for text in texts)}


def rows(frame, segment_value=None, class_=None, **equal):
    """The rows of one slice and class; by default the overall headline's."""
    wanted = {"segment_value": segment_value, "class": class_, **equal}
    if segment_value is None:
        wanted["segment"] = None
    return [row for row in frame.to_dicts() if all(row.get(key) == value for key, value in wanted.items())]
