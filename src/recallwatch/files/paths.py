"""Paths into nested values, such as `output.probability[1]` or `probs["a.b"]`."""

import json
import re
from collections.abc import Iterator

Step = str | int  # a key, or a position that counts from 0

_PLAIN_KEY = r'[^.\[\]"]+'
_STEP = re.compile(rf'\.({_PLAIN_KEY})|\[(-?\d{{1,9}})\]|\[("(?:[^"\\]|\\["\\])*")\]|\[\'([^\']*)\'\]')


def readings(path: str) -> Iterator[tuple[str, list[Step]]]:
    """Each way to take a name as a column and steps into it, the longest column first: its name may hold dots."""
    for start in reversed([mark.start() for mark in re.finditer(r"[.[]", path) if mark.start()]):
        if steps := _steps(path[start:]):
            yield path[:start], steps


def _steps(text: str) -> list[Step]:
    steps: list[Step] = []
    while found := _STEP.match(text):
        key, position, quoted, single_quoted = found.groups()
        steps.append(
            int(position) if position else json.loads(quoted, strict=False) if quoted else key or single_quoted
        )
        text = text[found.end() :]
    return [] if text else steps


def extended(path: str, step: Step) -> str:
    if isinstance(step, int):
        return f"{path}[{step}]"
    if re.fullmatch(_PLAIN_KEY, step):
        return f"{path}.{step}"
    return path + '["' + step.replace("\\", "\\\\").replace('"', '\\"') + '"]'


def json_pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")
