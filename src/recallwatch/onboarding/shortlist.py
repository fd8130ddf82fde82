"""Which tables of a database on a server are worth fetching, by their names and first rows."""

import logging
from collections.abc import Mapping, Sequence

from recallwatch.errors import InputError
from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate, candidate_of
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.outputs import find_outputs
from recallwatch.onboarding.pairing import label_table_strength
from recallwatch.sources.local import FrameTable
from recallwatch.sources.tables import Table

logger = logging.getLogger(__name__)

_MOST_OF_EACH = 3  # tables that could hold the predictions, and tables that could hold the labels
_LIKELY_LABELS = 2  # a telling name, of the table or of a column


def shortlist(tables: Mapping[str, Table], files: Sequence[Candidate], chooser: Chooser) -> list[str]:
    names = [*tables, *(file.name for file in files)]
    named = [chooser.named(option, names) for option in ("predictions", "labels")]
    previews = [] if all(named) else [*filter(None, map(_preview, tables, tables.values())), *files]
    scored = [preview for preview in previews if preview.name == named[0]]
    if not named[0]:
        strengths = {preview: _output_strength(preview, chooser) for preview in previews}
        scored = sorted(filter(strengths.get, strengths), key=lambda preview: -strengths[preview])[:_MOST_OF_EACH]
    labelled = []
    if not named[1]:
        strengths = {
            preview: max((label_table_strength(preview, each) for each in scored), default=0)
            for preview in previews
            if preview not in scored
        }
        likely = [preview for preview in strengths if strengths[preview] >= _LIKELY_LABELS] or strengths
        labelled = sorted(likely, key=lambda preview: -strengths[preview])[:_MOST_OF_EACH]
    chosen = {*named, *(preview.name for preview in [*scored, *labelled])}
    return [name for name in tables if name in chosen]


def _preview(name: str, table: Table) -> Candidate | None:
    try:
        rows = table.workspace.frame(f"FROM {table.first_rows()}")
        preview = candidate_of(name, FrameTable(table.workspace, table.format, rows)) if len(rows) else None
    except InputError as error:  # one broken view must not hide the rest of a warehouse
        logger.warning("Left out %s. %s", name, error)
        return None
    return preview if preview and not preview.sample.is_empty() else None


def _output_strength(table: Candidate, chooser: Chooser) -> float:
    if given := chooser.given.get("score", "").split(",")[0] or chooser.given.get("decision"):
        return any(column_key(name).startswith(column_key(given)) for name in table.columns)
    outputs = find_outputs(table, ())
    return outputs[0].strength + 3 * bool(table.having(lambda column: column.is_time)) if outputs else 0
