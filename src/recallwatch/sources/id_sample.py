"""Whether an id singles out one prediction. A sample of ids, each with all its rows, shows what is the rule."""

from dataclasses import dataclass
from typing import NamedTuple

from recallwatch.errors import InputError, listing
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import statement

SAMPLED_ROWS = 200_000
RECURRING_SHARE = 0.05  # of ids; up to this many on several days, or under several versions, are stray repeats
_MOST_MEAN_REPEATS = 100  # of an id in a day; beyond this the column names a group, such as a shop
_LEAST_SAMPLED_IDS = 1000  # with fewer there are few ids in all, and looking at every one is cheap
_LEAST_SHARED_IDS = 10


class VersionUse(NamedTuple):
    version: str | None
    n_ids: int
    n_shared: int  # those that another version scored too


@dataclass(frozen=True)
class IdSample:
    """Ids are counted once for each version that scored them."""

    n_ids: int
    n_recurring: int  # predicted on several days
    n_rows: int
    n_id_days: int
    versions: list[VersionUse]

    @property
    def recurs(self) -> bool:
        return self.n_recurring > RECURRING_SHARE * self.n_ids

    @property
    def names_a_group(self) -> bool:
        return self.n_rows > max(_MOST_MEAN_REPEATS * self.n_id_days, SAMPLED_ROWS / 10)

    @property
    def has_shadows(self) -> bool:
        """Whether versions score the same ids as a rule: one follows another, or many ids are shared."""
        follows = any(use.n_shared >= max(_LEAST_SHARED_IDS, use.n_ids / 2) for use in self.versions)
        n_shared_ids = sum(use.n_shared for use in self.versions) / 2
        return follows or n_shared_ids > RECURRING_SHARE * sum(use.n_ids for use in self.versions)

    def refuse_shadows(self) -> None:
        if self.has_shadows:
            shared = [use.version for use in self.versions if use.n_shared]
            raise InputError(
                f"Versions {listing(shared)} score the same ids, so each case would count more than once. "
                "Set live_version on the monitor to the one whose decisions are used."
            )


def is_sampled(key: str, n_rows: int) -> str:
    """SQL that keeps all the rows of a sample of ids."""
    return f"{key} IS NOT NULL AND hash({key}) % {max(1, n_rows // SAMPLED_ROWS)} = 0"


def sample_ids(
    workspace: Workspace, relation: str, n_rows: int, *, key: str, day: str, version: str | None, may_recur: bool
) -> IdSample:
    """`key`, `day` and `version` are SQL over `relation`. Ids that `may_recur` are shared only within one day."""
    columns = {"key": key, "day": day, "version": version or "NULL"}
    for sampled in dict.fromkeys([is_sampled(key, n_rows), is_sampled(key, 0)]):
        workspace.connection.execute(statement("sample_ids", **columns, relation=relation, sampled=sampled))
        n_ids, n_recurring, n_sampled, n_id_days = workspace.row(statement("sampled_id_counts"))
        if n_ids >= _LEAST_SAMPLED_IDS:
            break
    versions = []
    if version:
        uses = workspace.connection.sql(statement("sampled_versions", identity="key, day" if may_recur else "key"))
        versions = [VersionUse(*use) for use in uses.fetchall()]
    return IdSample(n_ids, n_recurring, n_sampled or 0, n_id_days or 0, versions)
