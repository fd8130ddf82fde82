"""The notice for a true class that the model cannot answer."""

from collections.abc import Sequence

import polars as pl

from recallwatch.config import Monitor
from recallwatch.errors import listing, suggestion
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict
from recallwatch.signals.wording import counted

SIGNAL = "new_class"
# A class with fewer labels may well be a typing error. All such share one notice, so that typos cannot flood a channel.
LEAST_LABELS, RARE = 3, "rare labels"
RECENT_DAYS = 28  # a class is present while a label of it has come within so many
MOST_OPEN = 5


class NewClasses:
    def __init__(self, monitor: Monitor, calendar: Calendar, labels: pl.DataFrame) -> None:
        """`labels` has the change `n` in the labels of a `class` and `day` that became known on `known_on`."""
        self.monitor, self.calendar, self.labels = monitor, calendar, labels

    def judge(self, today: int, standing: Sequence[Alert], verdict: Verdict) -> None:
        notices = [alert for alert in standing if alert.signal == SIGNAL]
        if self.labels.is_empty() and not notices:
            return
        present = (
            self.labels.filter(pl.col("known_on").is_between(today - RECENT_DAYS + 1, today))
            .group_by("class")
            .agg(pl.col("n").sum(), pl.col("day").min())
            .filter(pl.col("n") > 0)
            .sort("n", "class", descending=[True, False])
        )
        named = {alert.unit.class_ for alert in notices if alert.subject == SIGNAL}
        unnamed = present.filter(~pl.col("class").is_in(list(named)))
        common, rare = unnamed.filter(pl.col("n") >= LEAST_LABELS), unnamed.filter(pl.col("n") < LEAST_LABELS)
        for alert in notices:
            if rare.is_empty() if alert.subject == RARE else alert.unit.class_ not in present["class"]:
                verdict.closed[alert.alert_id] = "retired"
        room = max(MOST_OPEN - len(named), 0)
        verdict.found += [self._finding(SIGNAL, common[row], common[room:]) for row in range(min(room, len(common)))]
        if len(rare) and not any(alert.subject == RARE for alert in notices):
            verdict.found.append(self._finding(RARE, rare, rare.clear()))

    def _finding(self, subject: str, found: pl.DataFrame, others: pl.DataFrame) -> Finding:
        names, n, since = found["class"].to_list(), int(found["n"].sum()), self.calendar.date(min(found["day"]))
        only = names[0] if len(names) == 1 else None
        what = f"the class {only!r}, which has" if only else f"the classes {listing(names)}, which have"
        message = f"The model cannot answer {what} {counted(n, 'label')} since {since}."
        message += suggestion(only, self.monitor.declared_classes) if only else ""
        message += (
            " Such rows count as errors, and each such class has recall 0 in the macro averages. Teach the model the "
            "class and declare it, or if it is no class, correct the labels or list it in labels.ignore."
        )
        message += f" Also new: {listing(others['class'])}." if len(others) else ""
        return Finding(SIGNAL, subject, Unit(class_=only), since, None, float(n), message)
