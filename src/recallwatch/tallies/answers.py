"""What the model answered, from its logged decision and what its scores imply.

An abstention is a decision that is declared to be one, or one that is null or no class where no score can decide.
Its code is UNKNOWN from here on.
"""

from dataclasses import dataclass

import numpy as np

from recallwatch.arrays import Integers, Mask
from recallwatch.tallies.schema import ABSTAINED, BAD, UNKNOWN


@dataclass(frozen=True)
class Answers:
    decision: Integers  # a class's code, or UNKNOWN
    faults: dict[str, Mask]  # by their names in DAY_COUNTS


def needs_no_score(logged: Integers, *, is_confidence: bool) -> Mask:
    """The rows whose score may be missing: those that abstain, and those with no decision to be confident of."""
    return logged < 0 if is_confidence else logged == ABSTAINED


def answers(logged: Integers, implied: Integers, bad_score: Mask | np.bool_) -> Answers:
    """`implied` is UNKNOWN where no score can decide."""
    is_declared = logged == ABSTAINED
    decision = np.where(logged >= 0, logged, implied)
    decision[is_declared] = UNKNOWN
    is_unanswered = (decision == UNKNOWN) & ~is_declared
    is_bad = (logged == BAD) | (is_unanswered & ~bad_score)
    faults = {
        "n_disagreements": (logged >= 0) & (implied >= 0) & (logged != implied),
        "n_bad_decisions": is_bad,
        "n_bad_abstentions": is_bad & is_unanswered,
    }
    return Answers(decision, faults)
