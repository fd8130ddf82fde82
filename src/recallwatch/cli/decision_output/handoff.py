"""What `threshold --min-accuracy` prints."""

from recallwatch.analysis.result import Result
from recallwatch.analysis.wording import slice_name
from recallwatch.cli.decision_output.cells import bounded
from recallwatch.cli.output import print_table, print_text


def show_handoff(choice: Result, *, is_dated: bool) -> None:
    found = repr(choice.rounded_threshold) if choice.feasible else "none"
    print_text(f"Confidence below which to hand off, for {choice.goal.text}: {found}", "bold")
    if band := choice.hand_off_scores:
        print_text(f"That hands off the scores between {band[0]:.6g} and {band[1]:.6g}.")
    print_text(f"{choice.verdict}\n" if choice.verdict else "")

    def cells(point: Result) -> list[object]:
        if point.threshold is None:
            return ["-"] * len(headers)
        handed_off = round(point.handed_off_per_day) if is_dated else point.n_handed_off
        return [repr(point.rounded_threshold), point.coverage, bounded(point, "accuracy_answered"), handed_off]

    headers = ["Confidence", "Coverage", "Accuracy (95%)", "Handed off a day" if is_dated else "Handed off"]
    points = [("", point) for point in choice.trade_off if point.threshold != choice.threshold]
    points += [("chosen", choice)] if choice.feasible else []
    points.sort(key=lambda pair: -pair[1].threshold)
    print_table(None, ["", *headers], [[name, *cells(point)] for name, point in points])
    if choice.slices:
        print_table("By slice", ["Slice", *headers], [[slice_name(each), *cells(each)] for each in choice.slices])
        for unmet in (each for each in choice.slices if not each.feasible):
            print_text(f"{slice_name(unmet)}: {unmet.verdict}")
