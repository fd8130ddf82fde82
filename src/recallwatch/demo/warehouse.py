"""Half a year of card payments, of which a fraud model blocks those that it flags, with three things going wrong."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

DAYS = 180
PAYMENTS_A_DAY = 6_000
REGIONS = {"north": 0.35, "south": 0.3, "east": 0.2, "west": 0.15}
FRAUD_RATE, SEPARATION, THRESHOLD, LONGEST_DELAY_DAYS = 0.05, 2.8, 0.5, 7
HOLDOUT_SHARE = 0.1  # of payments go through whatever the model says

DEVICES = {"android": 0.45, "ios": 0.35, "web": 0.2}
CHANNELS = {"card": 0.6, "wallet": 0.3, "transfer": 0.1}

# Neither column of the scam is a segment, so only the search can name them.
NEW_SCAM_DEVICE, NEW_SCAM_AMOUNT, NEW_SCAM_DAYS, NEW_SCAM_SHARE = "android", 40, range(75, 96), 0.9
BROKEN_CHANNEL, BROKEN_DAYS, BROKEN_BY = "wallet", range(120, 124), 1.5  # its payments lose `account_age_days`
OVERCONFIDENT_FROM, OVERCONFIDENCE = 155, 1.5


def first_day(last_day: date) -> date:
    return last_day - timedelta(DAYS - 1)


def generate(last_day: date) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Predictions up to `last_day`, and the chargebacks that had come by the end of it."""
    rng, start = np.random.default_rng(7), first_day(last_day)
    weekend = np.arange(DAYS) % 7 >= 5  # counted from the first day, so that every date gives the same payments
    day = np.repeat(np.arange(DAYS), rng.poisson(PAYMENTS_A_DAY * np.where(weekend, 0.6, 1)))
    n = len(day)
    region = rng.choice(list(REGIONS), n, p=list(REGIONS.values()))
    device, channel = (rng.choice(list(shares), n, p=list(shares.values())) for shares in (DEVICES, CHANNELS))
    amount, account_age = rng.lognormal(3.7, 1, n).round(2), rng.exponential(400, n).round()
    fraud = rng.random(n) < FRAUD_RATE

    # A new scam looks like an honest payment to the model, so recall falls where it is tried.
    is_tried = (device == NEW_SCAM_DEVICE) & (amount >= NEW_SCAM_AMOUNT)
    unseen = is_tried & np.isin(day, NEW_SCAM_DAYS) & (rng.random(n) < NEW_SCAM_SHARE)
    evidence = rng.normal(size=n) + SEPARATION * (fraud & ~unseen)
    logit = np.log(FRAUD_RATE / (1 - FRAUD_RATE)) + SEPARATION * evidence - SEPARATION**2 / 2
    # Without an account's age the model sees less risk. No label is needed to notice that.
    is_broken = (channel == BROKEN_CHANNEL) & np.isin(day, BROKEN_DAYS)
    logit -= BROKEN_BY * is_broken
    # Stretching the logit moves no score across 0.5: decisions stay as they were, and the probabilities are wrong.
    logit *= np.where(day >= OVERCONFIDENT_FROM, OVERCONFIDENCE, 1)

    score, is_holdout = 1 / (1 + np.exp(-logit)), rng.random(n) < HOLDOUT_SHARE
    is_blocked = (score >= THRESHOLD) & ~is_holdout

    delay_days = np.minimum(rng.gamma(3, 0.8, n), LONGEST_DELAY_DAYS)
    seconds = np.sort(day * 86_400 + rng.integers(86_400, size=n))
    payments = pl.DataFrame(
        {
            "prediction_id": np.arange(n),
            "predicted_at": np.datetime64(start, "us") + seconds.astype("timedelta64[s]"),
            "score": score,
            "is_holdout": is_holdout,
            "region": region,
            "device": device,
            "channel": channel,
            "amount": amount,
            "account_age_days": pl.Series(np.where(is_broken, np.nan, account_age)).fill_nan(None).cast(pl.Int32),
            "filed_at": np.datetime64(start, "us") + (seconds + delay_days * 86_400).astype("timedelta64[s]"),
        }
    )
    chargebacks = payments.filter(fraud & ~is_blocked, pl.col("filed_at") <= datetime.combine(last_day, time.max))
    return payments.drop("filed_at"), chargebacks.select("prediction_id", "filed_at").sort("filed_at")
