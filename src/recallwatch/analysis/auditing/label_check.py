"""The question that `audit` asks about how rows come to have a label."""

from dataclasses import replace

import numpy as np

from recallwatch.analysis.auditing.checks import answer
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.labelling.weights import learn_weights
from recallwatch.tallies.schema import Tallies
from recallwatch.tallies.strata import count_strata


def labels_are_selective(sample: Sample) -> Result:
    rows, found = sample.rows, sample.labelling
    share = float(np.mean(rows.label >= 0))
    if found.gap:
        return answer("fail", found.gap, labeled_share=share)
    if found.correction:
        assumption = "That is right if nothing but the decision and the score decides which rows get a label."
        return answer("warn", f"{found.correction} {assumption}", labeled_share=share)
    if sample.monitor.labels.weight:
        return answer("pass", f"{share:.1%} of rows have a label, weighted by its known chance.", labeled_share=share)
    if share == 1:
        return answer("pass", "Every row has a label.", labeled_share=share)
    is_selective = _is_selective(sample)
    if is_selective and sample.monitor.labels.sampling == "random":
        evidence = (
            'Which rows have a label depends on the decision or the score, though sampling = "random" promises that '
            "it does not. Remove that setting, and the figures are corrected."
        )
        return answer("fail", evidence, labeled_share=share)
    if is_selective and not sample.origin.get("is_final", True):
        evidence = (
            "So far, which rows have a label depends on the decision or the score. The figures are not corrected for "
            "that, since the other labels may still come. If they will not, set labels.wait_days to how long they take."
        )
        return answer("warn", evidence, labeled_share=share)
    evidence = f"{share:.1%} of rows have a label, and neither decision nor score changes that enough to matter."
    return answer("pass", evidence, labeled_share=share)


def _is_selective(sample: Sample) -> bool:
    rows, every_row = replace(sample.rows, segments={}), np.ones(len(sample.rows), bool)
    strata = Tallies.of(strata=[count_strata(rows, every_row, rows.label >= 0, is_review=~every_row)]).strata
    return not learn_weights(strata, sample.monitor, set(strata["day"]), binary=sample.classes.binary)[1].is_empty()
