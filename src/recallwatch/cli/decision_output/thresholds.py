"""What `threshold` prints."""

from recallwatch.analysis.result import Result
from recallwatch.analysis.wording import metric_title, slice_name
from recallwatch.cli.decision_output.cells import bounded, days, defined
from recallwatch.cli.decision_output.handoff import show_handoff
from recallwatch.cli.output import print_table, print_text


def show_threshold(result: Result) -> None:
    if result.held_out:
        print_text(f"Chosen on {days(result.chosen_on)}.\nFigures are for {days(result.reported_on)}.\n")
    else:
        print_text(f"Chosen and measured on the same {result.chosen_on.n_labeled:,} labelled rows.\n")
    is_dated = result.chosen_on.first_day is not None
    if "hand_off_scores" in result:
        show_handoff(result, is_dated=is_dated)
        return
    for choice in result.per_class or [result]:
        _show_choice(choice, result.beta, is_dated=is_dated)
    if "setting" in result:
        print_text(f"To use it from tomorrow, and keep past decisions as they were:\n  {result.setting}")


def _show_choice(choice: Result, beta: float, *, is_dated: bool) -> None:
    of_class = "" if choice["class"] is None else f" of class {choice['class']}"
    found = "none" if choice.threshold is None else repr(choice.rounded_threshold)
    print_text(f"Threshold{of_class} for {choice.goal.text}: {found}", "bold")
    print_text(f"{choice.verdict}\n" if choice.verdict else "")

    points = [("", point) for point in choice.trade_off if point.threshold != choice.threshold]
    points += [("chosen", choice)] * choice.feasible + [("today", choice.today)] * bool(choice.today)
    points.sort(key=lambda pair: -float("inf") if pair[1].threshold is None else -pair[1].threshold)
    decided = choice.as_decided
    if decided and (not choice.today or (decided.tp, decided.fp) != (choice.today.tp, choice.today.fp)):
        points.append(("as decided", decided))
    metrics = defined([point for _, point in points], ["f_beta", "cost"])
    titles = ["Cost" if name == "cost" else metric_title(name, beta) for name in metrics]
    headers = ["Threshold", "Recall (95%)", "Precision (95%)", *titles, "Flagged a day" if is_dated else "Flagged"]

    def cells(point: Result) -> list[object]:
        value, flagged = point.get("rounded_threshold", point.get("threshold")), point.get("flagged_per_day")
        return [
            *("-" if value is None else repr(value), bounded(point, "recall"), bounded(point, "precision")),
            *(point[name] for name in metrics),
            None if flagged is None else round(flagged) if flagged >= 10 or not is_dated else flagged,
        ]

    print_table(None, ["", *headers], [[name, *cells(point)] for name, point in points])
    if choice.slices:
        today = ["Recall today"] * bool(choice.today)
        rows = [[slice_name(s), *cells(s), *([s.today.recall] if s.today else [])] for s in choice.slices]
        print_table("By slice", ["Slice", *headers, *today], rows)
        for unmet in (s for s in choice.slices if not s.feasible):
            print_text(f"{slice_name(unmet)}: {unmet.verdict}")
    fitted = [(slice_name(unit), unit.recalibration) for unit in (choice, *choice.slices) if unit.recalibration]
    if fitted:
        print_table(
            "Recalibration (the thresholds above are for the scores as they are)",
            ["Slice", "Probability", "ECE", "After", "Log loss", "After", "Helps"],
            [
                [name, fit.formula, fit.before.ece, fit.after.ece, fit.before.log_loss, fit.after.log_loss, fit.helps]
                for name, fit in fitted
            ],
        )
