"""Keeping the `estimated_` columns of `metrics` up to date."""

from datetime import date, timedelta

from recallwatch.config import Monitor
from recallwatch.kinds import kind_of
from recallwatch.signals.drift.cells import Unit, Units
from recallwatch.signals.drift.estimates import reference_curves
from recallwatch.signals.records import derived_id
from recallwatch.sql import literal, statement
from recallwatch.store import tallies
from recallwatch.store.alerts_tallies import SAME_UNIT, numbered, register_units
from recallwatch.store.connection import Store
from recallwatch.store.pending import Reason
from recallwatch.store.state import Estimated

UNIT_DAYS_AT_ONCE = 100_000


def update_estimates(
    store: Store, monitor: Monitor, found: list[Unit], reference: list[date], everything: bool
) -> None:
    """Recomputes the windows from the first day whose predictions have changed, or all if the curves have."""
    name, units = monitor.name, Units(found)
    register_units(store, numbered(units))
    pooled = store.frame(
        f"""SELECT unit, bin, actual, sum(weight) AS weight, sum(weight_sq) AS weight_sq, sum(score_sum) AS score_sum
            FROM internal.bins AS t JOIN units AS u ON {SAME_UNIT}
            WHERE monitor = ? AND {tallies.on_days(reference if monitor.has_probabilities else ())}
                AND bin >= 0 AND actual >= 0
            GROUP BY ALL ORDER BY ALL""",
        name,
    )
    windows = monitor.measured_windows
    before = store.state(name, Estimated) or Estimated(curves="", restated_at=None)
    first, last, settings, restated_at, changed = store.rows(
        """SELECT min(day), max(day), list(DISTINCT settings ORDER BY settings),
               (SELECT epoch_us(max(restated_at)) FROM restatements WHERE monitor = $1),
               least(
                   (SELECT min(day) FROM restatements
                    WHERE monitor = $1 AND epoch_us(restated_at) > $2 AND reason <> $3),
                   min(day) FILTER (day NOT IN (SELECT day FROM internal.estimates WHERE monitor = $1 AND is_own_day))
               )
        FROM internal.profile WHERE monitor = $1""",
        *(name, before.restated_at or 0, str(Reason.LABELS)),
    )[0]
    sums = pooled.select("bin", "actual", "weight", "score_sum").to_numpy().round(6).tobytes()
    curves = derived_id(sums, windows, settings)
    if everything or curves != before.curves:
        tallies.delete(store, "estimates", name)
        changed = first
    if changed and not pooled.is_empty():
        tallies.delete(store, "estimates", name, f"day >= '{changed}'")
        store.connection.register("curves", reference_curves(pooled, units).to_arrow())
        reach, step = timedelta(windows[-1] - 1), max(UNIT_DAYS_AT_ONCE // len(units), windows[-1])
        for offset in range(0, (last + reach - changed).days + 1, step):
            start = changed + timedelta(offset)
            end = min(start + timedelta(step - 1), last + reach)
            parts: dict[str, object] = {"monitor": literal(name), "same_unit": SAME_UNIT, "windows": windows}
            parts["sees_misses"] = kind_of(monitor).scores_every_positive
            store.execute(statement("estimates", **parts, read_from=start - reach, first=start, last=end))
    store.set_state(name, Estimated(curves=curves, restated_at=restated_at))
