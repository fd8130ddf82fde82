"""What `explain` prints."""

from recallwatch.analysis.result import Result
from recallwatch.analysis.wording import slice_name
from recallwatch.cli.decision_output.cells import Row, count, defined
from recallwatch.cli.output import print_table, print_text
from recallwatch.signals.records import ABOUT_THE_DATA, DATA_QUALITY, NO_DATA

_MOST_DAYS, _MOST_SLICES, _MOST_INPUTS = 40, 10, 10
_HEADERS = {
    "n": "Rows",
    "n_labeled": "Labelled",
    "n_rows": "Source rows",
    "n_duplicates": "Duplicates",
    "n_bad_scores": "Bad scores",
    "n_bad_labels": "Bad labels",
    "expected_missed": "Expected",
    "excess_missed": "Excess",
    "flag_rate": "Flagged",
    "ece": "ECE",
}
_OF_MISSES = ["positives", "missed", "expected_missed", "recall"]
_DAY_COLUMNS = {
    "recall": ["n", *_OF_MISSES, "precision"],
    "recall_by_amount": ["n", "positives", "recall", "recall_by_amount", "missed_amount"],
    "precision": ["n", "n_labeled", "flag_rate", "prevalence", "precision", "recall"],
    "calibration": ["n_labeled", "mean_score", "prevalence", "ece", "recall"],
    NO_DATA: ["n", "n_labeled"],
    DATA_QUALITY: ["n_rows", "n_labeled", "n_duplicates", "n_bad_scores", "n_bad_labels"],
}
_COMPARED = {"calibration": ["ece"], "precision": ["precision"]}
_OF_SCORES = ["n", "mean_score", "flag_rate"]


def show_explanation(result: Result) -> None:
    alert, metric = result.alert, result.metric
    state = f"resolved on {alert.resolved_on}" if alert.resolved_on else "still open"
    incident = f" of incident {alert.incident_id}" if alert.incident_id else ""
    print_text(f"Alert {alert.alert_id} ({alert.signal}){incident}, opened on {alert.opened_on}, {state}")
    print_text(f"{alert.message}\n")
    _show_causes(result)

    is_of_misses = alert.signal in ("recall", "mix") or metric == "recall"
    columns = _DAY_COLUMNS.get("recall" if is_of_misses else alert.signal, _OF_SCORES)
    columns = ["n", "n_labeled", metric] if metric and not is_of_misses else columns
    columns = defined(result.days, list(dict.fromkeys(columns)))
    days = [[str(row.day), *_cells(row, columns), _remark(row, result)] for row in result.days]
    if len(days) > _MOST_DAYS:
        skipped: list[object] = ["...", *[""] * len(columns), f"{len(days) - _MOST_DAYS} more in --json"]
        days = [*days[: _MOST_DAYS // 2], skipped, *days[-_MOST_DAYS // 2 :]]
    reference = result.reference
    totals = [["Since onset", *_cells(result.during, columns, ""), ""]]
    if reference.first_day:
        totals.append(["Reference", *_cells(reference, columns, ""), f"{reference.first_day} to {reference.last_day}"])
    place = slice_name(alert) + ("" if alert["class"] is None else f", class {alert['class']}")
    print_table(f"Day by day: {place}", ["Day", *map(_header, columns), ""], days + totals)

    if result.slices and not result.causes and alert.signal not in ABOUT_THE_DATA:
        compared = [metric] if metric else _COMPARED.get(alert.signal, _OF_SCORES[1:])
        columns = ["n_labeled", *(column for name in compared for column in (name, f"reference_{name}"))]
        columns = [*_OF_MISSES[:3], "excess_missed", "recall", "reference_recall"] if is_of_misses else columns
        shown = result.slices[:_MOST_SLICES]
        title = "Slice by slice" + f": {len(shown)} of {len(result.slices):,}" * (len(shown) < len(result.slices))
        print_table(title, ["Slice", *map(_header, columns)], [[slice_name(s), *_cells(s, columns)] for s in shown])
    if alert.signal == "calibration" and result.calibration:
        columns = ["n", "mean_score", "positive_rate", "reference_positive_rate"]
        rows = [[f"{row.bin / 10} to {(row.bin + 1) / 10}", *_cells(row, columns)] for row in result.calibration]
        print_table("By score", ["Scores", *map(_header, columns)], rows)
    _show_inputs(result)
    if result.related:
        rows = [[a.alert_id, a.signal, slice_name(a), a["class"] or "", a.started_on] for a in result.related]
        print_table("Also in this incident", ["Alert", "Signal", "Slice", "Class", "Onset"], rows)
    if "export" in result:
        print_text(f"Wrote {result.export.rows:,} missed rows to {result.export.path}")


def _show_causes(result: Result) -> None:
    for cause in result.causes:
        if cause.message != result.alert.message:
            print_text(f"Cause{f' {cause.rank}' * (len(result.causes) > 1)}: {cause.message}", "bold")
        print_text(f"Its rows: {cause.condition}\n" if cause.condition else "")


def _show_inputs(result: Result) -> None:
    moved = [shift for shift in result.inputs if shift.has_moved]
    if moved:
        title = f"Inputs that moved: {len(moved)} of {len(result.inputs)}. That alone is no fault"
        print_table(
            title, ["Input", "Largest change"], [[shift.column, shift.change] for shift in moved[:_MOST_INPUTS]]
        )
    elif result.inputs:
        print_text("No input has moved since the reference.")


def _header(column: str) -> str:
    return _HEADERS.get(column, "Was" if column.startswith("reference_") else column.replace("_", " ").capitalize())


def _cells(row: Row, columns: list[str], absent: object = None) -> list[object]:
    def shown(name: str) -> object:
        if (value := row.get(name, absent)) in (None, ""):
            return value
        if name in ("expected_missed", "excess_missed"):
            return round(value)
        return count(value) if name in ("positives", "missed") else value

    return [shown(name) for name in columns]


def _remark(row: Result, result: Result) -> str:
    remarks = ["onset"] * (row.day == result.alert.started_on) + ["opened"] * (row.day == result.alert.opened_on)
    return ", ".join([*remarks, *["young"] * (not row.is_final), *filter(None, [row.problems])])
