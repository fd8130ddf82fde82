"""Writes warehouse.duckdb: simulated tickets that a language model routes, and the queues that agents closed them in.

From CHANGED_FROM on, a new prompt sends a third of the refund requests to billing.
"""

from datetime import date, datetime, time

import duckdb
import numpy as np
import polars as pl

FIRST_DAY, CHANGED_FROM, LAST_DAY = date(2026, 1, 1), date(2026, 3, 10), date(2026, 3, 21)
INTENTS = {"billing": 0.3, "refund": 0.2, "shipping": 0.25, "password_reset": 0.15, "sales": 0.1}
WORDINGS = {"{}": 0.7, "{}.": 0.1, "**{}**": 0.1, "Intent: {}": 0.1}
PER_DAY, MISTAKEN, REFUSED = 600, 0.1, 0.03

rng, n = np.random.default_rng(0), PER_DAY * ((LAST_DAY - FIRST_DAY).days + 1)
day = np.arange(n) // PER_DAY
intent, guess = rng.choice(list(INTENTS), (2, n), p=list(INTENTS.values()))
routed = np.where(rng.random(n) < MISTAKEN, guess, intent)
routed[(day >= (CHANGED_FROM - FIRST_DAY).days) & (intent == "refund") & (rng.random(n) < 1 / 3)] = "billing"


def worded(name: str, ticket: int) -> str:
    if rng.random() < REFUSED:
        return f"I am sorry, but I cannot tell what ticket {ticket} is about."
    name = name.replace("_", " ").capitalize() if rng.random() < 0.2 else name
    return rng.choice(list(WORDINGS), p=list(WORDINGS.values())).format(name)


tickets = pl.DataFrame({"ticket_id": np.arange(n), "llm_response": map(worded, routed, range(n))}).with_columns(
    routed_at=datetime.combine(FIRST_DAY, time(9)) + pl.duration(days=pl.Series(day)),
    channel=rng.choice(["chat", "email"], n),
)
closed = tickets.select("ticket_id", true_intent=intent, resolved_at=pl.col("routed_at").dt.offset_by("5h"))
with duckdb.connect("warehouse.duckdb") as warehouse:
    for name, rows in {"routings": tickets, "resolutions": closed}.items():
        warehouse.register("given", rows.to_arrow())
        warehouse.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
