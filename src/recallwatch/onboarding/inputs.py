"""Which columns are worth watching and searching as the model's inputs, and are safe to name in a message."""

from collections.abc import Collection

import polars as pl

from recallwatch.causes.coarsening import LEAST_SHARED_ROWS
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.columns import Column, share
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.outputs import says_decision

MOST_INPUTS = 20
_MOST_NAMED = 8
_IDS = "id uuid guid key ref pk token hash session"
_PERSONAL = (
    "email mail phone mobile tel telephone msisdn fax surname firstname lastname fullname username nickname login "
    "password secret address addr street postcode postal zip zipcode ssn sin nino passport licence license iban bic "
    "pan cvv ip ipv mac imei cookie fingerprint lat latitude lon lng longitude gps geohash coordinate dob birth "
    "birthday birthdate born age gender sex race ethnicity ethnic religion nationality marital disability diagnosis "
    "pregnant salary income"
)
_PEOPLE = "user customer client patient person employee holder cardholder owner buyer seller agent driver guest author"
_NAMES = "first last full given family middle maiden display contact"
_TEXT = "text comment description message note body subject title review query prompt content summary url"
_OF_THINGS = "account domain device merchant card app listing"  # whose age is nobody's
_OUTCOMES = "label target outcome truth actual score prob probability pred prediction logit threshold holdout weight"
_LOOKS_PERSONAL = "|".join(
    [
        r"[^@\s]+@[^@\s]+\.\w+",  # an e-mail address
        r"^(\d{1,3}\.){3}\d{1,3}$|^([0-9a-fA-F]{1,4}:+){3}",  # an IP or MAC address
        r"^\+?(\(?\d\)?[ ./-]?){8,}$",  # the number of a phone, a card or a passport
        r"^[A-Z]{2}\d\d[A-Z0-9 ]{11,}$",  # an IBAN
        r"^[0-9a-fA-F-]{24,}$",  # a hash or a UUID
    ]
)
_MOST_WORDS, _MOST_LETTERS = 4, 60  # of a category's name


def set_inputs(draft: Draft, table: Candidate, used: Collection[str]) -> None:
    """`used` are the columns that have another role. A segment is searched anyway."""
    taken = {*used, *(draft.value("segments") or ())}
    possible = table.having(lambda column: column.name not in taken and _could_be_input(column))
    personal = [column.name for column in possible if looks_personal(column)]
    safe = [column.name for column in possible if column.name not in personal and _has_shared_values(column)]
    reason = "searched for a page's cause, and watched for breaks"
    for names, why in ((personal, "left out as personal"), (safe[MOST_INPUTS:], "also possible")):
        if names:
            reason += f"; {why}: {', '.join(names[:_MOST_NAMED])}"
    if safe:
        draft.set("monitor", "inputs", safe[:MOST_INPUTS], reason)
    else:
        draft.suggest("monitor", "inputs", ["amount", "device"], f"the model's own columns, {reason}")


def _could_be_input(column: Column) -> bool:
    is_outcome = says_decision(column) or (column.says(_OUTCOMES) and not column.says("credit"))
    return column.n_distinct > 1 and not (column.is_time or is_outcome or column.says(_IDS))


def looks_personal(column: Column) -> bool:
    if column.says("age") and column.says(_OF_THINGS):
        return False
    names_someone = column.says("name") and (column.says(f"{_PEOPLE} {_NAMES}") or column.name.lower() == "name")
    is_someone = column.name.lower() in _PEOPLE.split() or (column.says("number no nr num") and column.says(_OF_THINGS))
    if names_someone or is_someone or column.says(_PERSONAL):
        return True
    return not column.is_fractional and share(column.filled.cast(pl.String).str.contains(_LOOKS_PERSONAL)) > 0.2


def _has_shared_values(column: Column) -> bool:
    """Numbers are rounded until they have, unless they only count the rows."""
    filled = column.filled
    if column.numbers is not None:
        return column.is_fractional or column.n_distinct < 0.95 * len(filled)
    text = filled.cast(pl.String)
    is_long = (text.str.count_matches(r"\S+") > _MOST_WORDS) | (text.str.len_chars() > _MOST_LETTERS)
    counts = text.unique_counts()
    shared = counts.filter(counts >= min(LEAST_SHARED_ROWS, len(filled) // 10)).sum()
    return not column.says(_TEXT) and share(is_long) < 0.2 and shared >= len(filled) / 2
