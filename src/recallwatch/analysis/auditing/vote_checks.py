"""The questions that `audit` asks where several reviewers vote."""

from recallwatch.analysis.auditing.checks import answer
from recallwatch.analysis.differences import differences
from recallwatch.analysis.result import Result
from recallwatch.analysis.reviewers import EVERY_REVIEWER, agreement_in, beside_reviewers
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.wording import difference_text

LEAST_RELIABLE_ALPHA = 0.667  # below which Krippendorff advises drawing no conclusions from the labels


def checks_of_votes(sample: Sample) -> dict[str, Result]:
    """There are none unless some row has two votes."""
    found = agreement_in(sample)
    return {"agreement": _reviewers_disagree(found), "human_baseline": _reviewers_unmatched(sample)} if found else {}


def _reviewers_disagree(found: Result) -> Result:
    text = found.pop("text")
    if found.alpha is not None and found.alpha < LEAST_RELIABLE_ALPHA:
        return answer("warn", f"{text} Labels this noisy count some right decisions as errors.", **found)
    return answer("pass", text, **found)


def _reviewers_unmatched(sample: Sample) -> Result:
    """A model need not be as good as a person to be of use, so falling short is only a warning."""
    model, reviewer = beside_reviewers(sample, EVERY_REVIEWER)
    row = differences(reviewer, model, paired=True).by_metric.get("balanced_accuracy") if len(model.rows) else None
    if row is None:
        return answer("skip", "No reviewer's colleagues have a majority to judge by.")
    evidence = (
        f"Against the other reviewers' majority, a reviewer has a balanced accuracy of {row.a:.3f}, and the model "
        f"{row.b:.3f}: {difference_text(row)}."
    )
    return answer("warn" if row.better == "a" else "pass", evidence, **row)
