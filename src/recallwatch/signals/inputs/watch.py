"""Judging each day's inputs against the weeks before, and telling when a broken one is mended."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any, Self

from recallwatch.causes.columns import Condition, conditions_from, sql_of, words_of
from recallwatch.config import Monitor
from recallwatch.history.cadence import cadence_of
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.inputs.breaks import Break, Inquest
from recallwatch.signals.inputs.fair_days import Days, DrawnRows, FairDays
from recallwatch.signals.inputs.suspects import Fault, Suspect, suspects
from recallwatch.signals.records import INPUT, Alert, Finding, Verdict
from recallwatch.signals.wording import counted, rounded

# These count days with predictions. A break has a week to show its effect, so the reference ends a week before.
RECENT_DAYS, REFERENCE_DAYS, LEAST_REFERENCE_DAYS, RECOVERY_DAYS = 7, 56, 3, 3
MENDED = 0.2  # of the rise may be left
MOST_A_DAY = 8


@dataclass(frozen=True)
class InputDetails:
    """What an alert remembers, in its `details`."""

    column: str
    fault: str
    marks: tuple[Condition, ...]
    usual: float  # the share of all rows that had the marks
    level: float  # and since the onset
    where: tuple[Condition, ...]
    broken: tuple[Condition, ...]
    share: float
    n: int
    headline: str
    evidence: str

    @classmethod
    def of(cls, alert: Finding) -> Self:
        conditions: dict[str, Any] = {key: conditions_from(alert.details[key]) for key in ("marks", "where", "broken")}
        return cls(**alert.details | conditions)

    @property
    def condition(self) -> str:
        return sql_of(self.broken)


@dataclass(frozen=True)
class _Block:
    """A week of days that share a reference, which is fitted once for them."""

    key: tuple[int, tuple[date, ...]]
    window: Days  # the reference, the week before, and the block
    suspects: list[Suspect]


class InputWatch:
    def __init__(self, monitor: Monitor, calendar: Calendar, drawn: DrawnRows) -> None:
        self.monitor, self.calendar, self._fair = monitor, calendar, FairDays(drawn)
        self._days = [day for day in drawn.days if calendar.index(day) < calendar.size] if monitor.inputs else []
        self._position = {day: position for position, day in enumerate(self._days)}
        self._week = max(RECENT_DAYS // cadence_of(monitor, calendar.predictions).days, 1) if self._days else 1
        self._block: _Block | None = None

    def judge(self, today: int, alerts: Sequence[Alert], verdict: Verdict) -> None:
        """`alerts` has the resolved ones too."""
        earlier = [(alert, InputDetails.of(alert)) for alert in alerts if alert.signal == INPUT]
        standing = [(alert, details) for alert, details in earlier if alert.is_open]
        position = self._position.get(self.calendar.date(today))
        for alert, details in standing:
            if details.column not in self.monitor.inputs:
                verdict.closed[alert.alert_id] = "retired"
            elif position is not None and self._days[position] > alert.opened_on and self._is_mended(position, details):
                verdict.closed[alert.alert_id] = "recovered"
        if position is None or not (block := self._block_of(position, [alert for alert, _ in earlier])):
            return
        window, n_reference = block.window, len(block.key[1])
        place = window.days.index(self._days[position])
        onsets = [(each, each.onset(window.sizes, place - self._week + 1, place)) for each in block.suspects]
        risen = [(each, range(onset, place + 1)) for each, onset in onsets if onset is not None]
        broken = {each.column for each, _ in risen if each.fault in (Fault.NULL, Fault.FAR_OUT)}
        found: dict[str, Finding] = {}
        for suspect, span in sorted(risen, key=lambda each: list(Fault).index(each[0].fault)):
            known = [*(details for _, details in standing), *map(InputDetails.of, found.values())]
            if len(found) < MOST_A_DAY and self._is_news(suspect, known, earlier, window.days[0]):
                inquest = Inquest(suspect, window, n_reference, span, broken, self.monitor.kind != "multiclass")
                if confirmed := inquest.verdict():
                    found[suspect.column] = self._finding(confirmed, window, span)
        verdict.found += found.values()

    def _is_news(
        self, suspect: Suspect, known: list[InputDetails], earlier: list[tuple[Alert, InputDetails]], oldest: date
    ) -> bool:
        """An accepted break is no news until the reference has learned it. Nor is the new version that caused one."""
        taken = {details.column for details in known}
        if suspect.fault is Fault.UNSEEN:
            taken |= {self.monitor.version_column, *(part.column for details in known for part in details.where)}
        accepted = [
            details.marks if details.fault == Fault.STUCK else details.fault
            for alert, details in earlier
            if alert.resolution == "accepted" and details.column == suspect.column and alert.started_on >= oldest
        ]
        alike = (Fault.UNIT, Fault.FAR_OUT) if suspect.fault in (Fault.UNIT, Fault.FAR_OUT) else (suspect.fault,)
        return suspect.column not in taken and not any(each in accepted for each in (suspect.marks, *alike))

    def _block_of(self, position: int, earlier: Sequence[Alert]) -> _Block | None:
        first = position - position % self._week
        end = first - self._week
        mended = [(alert.started_on, alert.resolved_on) for alert in earlier if alert.resolution == "recovered"]
        left_out = {
            day
            for start, stop in mended
            for day in self._days[bisect_left(self._days, start) : bisect_left(self._days, stop or date.max)]
        }
        reference = tuple(day for day in self._days[: max(end, 0)] if day not in left_out)[-REFERENCE_DAYS:]
        if len(reference) < max(self._week, LEAST_REFERENCE_DAYS):
            return None
        if not self._block or self._block.key != (first, reference):
            window = self._fair.of([*reference, *self._days[end : first + self._week]])
            judged = window.part(len(reference) + self._week, len(window.days))
            found = [
                suspect for name in self.monitor.inputs for suspect in suspects(window, len(reference), judged, name)
            ]
            self._block = _Block((first, reference), window, found)
        return self._block

    def _is_mended(self, position: int, details: InputDetails) -> bool:
        recent = self._fair.of(self._days[max(position + 1 - min(RECOVERY_DAYS, self._week), 0) : position + 1])
        marked = recent.holds(details.marks)
        return bool(len(marked) and marked.mean() <= details.usual + MENDED * (details.level - details.usual))

    def _finding(self, found: Break, window: Days, span: range) -> Finding:
        suspect, since = found.suspect, window.days[span.start]
        n_rows = sum(int(self.calendar.predictions[self.calendar.index(window.days[day])]) for day in span)
        n = round(n_rows * found.broken_share)
        where = f" where {words_of(found.where)}" if found.where else ""
        headline = f"Input {suspect.column} {found.what}{where} since {since}."
        is_estimate = n_rows > int(window.sizes[span].sum())
        rows = f"{'roughly ' * is_estimate}{counted(n, 'row')}"
        evidence = f"{found.evidence} The {rows} affected {found.movement}."
        level = rounded(suspect.counts[span].sum() / window.sizes[span].sum())
        details = InputDetails(
            *(suspect.column, suspect.fault.value, suspect.marks, rounded(suspect.usual), level, found.where),
            *(found.broken, rounded(found.covered), n, headline, evidence),
        )
        values = rounded(found.before), rounded(found.now)
        subject = f"{INPUT} {suspect.column}"
        return Finding(INPUT, subject, Unit(), since, *values, f"{headline} {evidence}", asdict(details))
