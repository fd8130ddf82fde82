"""Years of daily counts of predictions, under every kind of schedule."""

import numpy as np

DAYS = np.arange("2022-01-01", "2025-07-01", dtype="datetime64[D]")
MONTHS = np.unique(DAYS.astype("datetime64[M]")).astype("datetime64[D]")
NUMBER = np.arange(len(DAYS))


def on(days, rows=500):
    return np.isin(DAYS, days) * rows


FIRST_OF_MONTH = on(MONTHS)
SCHEDULES = {
    "every day": (np.full(len(DAYS), 500), "daily"),
    "weekdays": (np.is_busday(DAYS) * 500, "daily"),
    "three days a week": (np.is_busday(DAYS, weekmask="Mon Wed Fri") * 500, "daily"),
    "two days a week": (np.is_busday(DAYS, weekmask="Mon Thu") * 500, "daily"),
    "daily, with a huge rerun": (np.where(NUMBER % 200 == 20, 90_000, 100), "daily"),
    "a trickle": (np.random.default_rng(0).poisson(0.1, len(DAYS)), "daily"),
    "Mondays": (np.is_busday(DAYS, weekmask="Mon") * 500, "weekly"),
    "over Saturday midnight": (np.is_busday(DAYS, weekmask="Sat Sun") * 500, "weekly"),
    "every five days": ((NUMBER % 5 == 0) * 500, "every 5 days"),
    "fortnightly": ((NUMBER % 14 == 0) * 500, "every 14 days"),
    "first of the month": (FIRST_OF_MONTH, "monthly"),
    "last of the month": (on(MONTHS - 1), "monthly"),
    "first working day": (on(np.busday_offset(MONTHS, 0, "forward")), "monthly"),
    "first Monday": (on(np.busday_offset(MONTHS, 0, "forward", weekmask="Mon")), "monthly"),
    "monthly, over three days": (FIRST_OF_MONTH + on(MONTHS + 1) + on(MONTHS + 2), "monthly"),
    "monthly, with stray calls": (FIRST_OF_MONTH * 20 + NUMBER % 3, "monthly"),
}
