"""Putting a page together: one file that needs no network, and whose policy forbids one."""

import json
import re
from base64 import b64encode
from datetime import date, datetime
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from recallwatch.catalog import DETECTORS, EVERY_METRIC, Across, metric_names
from recallwatch.report.files import replacing
from recallwatch.tallies.schema import UNIT

Section = dict[str, Any]  # what the page's script draws for one monitor or evaluation

# They are joined into one script, in this order, and so share their names.
_SCRIPTS = [
    *("dom", "format", "view", "plot"),
    *("switches", "timelines", "curves", "matrix", "tables", "days", "causes", "section", "app"),
]
_CATALOG = {
    "titles": {name: metric.title for name, metric in EVERY_METRIC.items()},
    "counts": metric_names(lambda metric: metric.is_count),
    "macro": metric_names(lambda metric: metric.is_mean_of_classes and metric.kinds != DETECTORS),  # mAP says so itself
    "macroOfTags": metric_names(lambda metric: metric.of("multilabel").is_mean_of_classes),
    "topClass": metric_names(
        lambda metric: metric.across is Across.TOP_CLASS and "binary" in metric.kinds and not metric.is_count
    ),
}


def write_page(out: Path, template: str, sections: list[Section], **context: object) -> None:
    assets = files(__package__).joinpath("assets")
    script = "\n".join(assets.joinpath(f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"as_json": _as_json, "day": _day, "prose": _prose}
    html = environment.get_template(template).render(
        sections=sections,
        catalog=_CATALOG,
        style=Markup(assets.joinpath("page.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **context,
    )
    with replacing(out) as draft:
        draft.write_text(html, encoding="utf-8", newline="\n")


def _as_json(value: object) -> Markup:
    """With no `<`, users' text cannot end the script element that holds it."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False, default=_plain)
    return Markup(text.replace("<", "\\u003c"))


def _plain(value: date | pl.DataFrame) -> object:
    """A frame goes as `readData` in dom.js takes it, with its numbers cut short and its empty columns left out."""
    if isinstance(value, date):
        return value.isoformat()
    number = pl.selectors.float()
    short = pl.when(number.abs() < 1000).then(number.round_sig_figs(6)).when(number.is_finite()).then(number.round(2))
    rows = value.select(column for column in value if column.count() or column.name in UNIT).with_columns(short)
    return {"$columns": rows.columns, "$rows": rows.rows()}


def _prose(message: str) -> Markup:
    """A message, with no line break inside a date, and its commands set as code."""
    html = re.sub(r"`(recallwatch [^`]+|inputs|threshold|labels\.\w+)`", r"<code>\1</code>", str(escape(message)))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<span class="day">\g<0></span>', html))


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}" + (f", {day:%H:%M %Z}" if isinstance(day, datetime) else "")
