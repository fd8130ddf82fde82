"""The SQL that recallwatch ships: pull queries and the store's migrations."""

from functools import cache
from importlib.resources import files


def statement(name: str, **parts: object) -> str:
    """The text of `<name>.sql` with its `{parts}` filled in. Parts are SQL: quote users' text first."""
    return _text(name).format(**parts)


@cache
def _text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.sql").read_text(encoding="utf-8")


def migrations() -> dict[int, str]:
    """Each migration's SQL by its number, in order."""
    found = files(__name__).joinpath("migrations").iterdir()
    return dict(sorted((int(file.name.split("_")[0]), file.read_text(encoding="utf-8")) for file in found))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def let(name: str, value: str, body: str) -> str:
    """SQL for `body`, in which `name` stands for `value`."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
