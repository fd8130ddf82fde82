"""Label weights for rows that no run has stored, as a lone file's or those that `init` tries."""

import polars as pl

from recallwatch.config import Monitor
from recallwatch.labelling.by_tag import learn_every_weight
from recallwatch.labelling.findings import Findings, findings_of
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.label_weights import NO_WEIGHTS
from recallwatch.tallies.schema import Tallies


def weights_and_findings(
    parts: list[pl.DataFrame], monitor: Monitor, classes: Classes
) -> tuple[pl.DataFrame, Findings]:
    """From the rows' `strata` tallies. All days count as final."""
    strata = Tallies.of(strata=parts).strata
    if strata.is_empty():
        return NO_WEIGHTS, Findings()
    _, weights = learn_every_weight(strata, monitor, set(strata["day"]), binary=classes.binary)
    return weights, findings_of(weights, monitor, () if classes.binary else classes.names)
