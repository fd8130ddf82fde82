"""An average leaves out the classes for which its metric is undefined, and the result names them."""

import numpy as np
import polars as pl
from pytest import approx
from sklearn.metrics import precision_score, recall_score

from recallwatch import compare, evaluate

TRUE, TIMID, BOLD = list("aaaabbbbcccc"), list("aaabbbbaaabb"), list("aaabbbbcccaz")
ROWS = pl.DataFrame({"label": TRUE, "timid": TIMID, "bold": BOLD})


def test_a_class_that_is_never_predicted(tmp_path, cli):
    found = evaluate(ROWS, decision="timid")
    assert found.precision == approx(precision_score(TRUE, TIMID, average="macro", zero_division=np.nan))
    assert found.left_out_of_averages == {"precision": ["c"]}
    ROWS.write_csv(tmp_path / "rows.csv")
    printed = cli("evaluate", tmp_path / "rows.csv", "--decision", "timid").stdout
    assert "Classes that were never predicted, left out of macro precision: 'c'." in printed


def test_a_class_with_no_true_rows():
    found = evaluate(ROWS, decision="bold")
    assert found.recall == approx(recall_score(TRUE, BOLD, average="macro", zero_division=np.nan))
    assert found.notes == ["Classes with no true rows, left out of macro recall, balanced accuracy: 'z'."]


def test_a_binary_model_that_flags_nothing_and_one_that_leaves_nothing_out():
    assert evaluate({"label": [0, 1], "score": [0.1, 0.2]}).left_out_of_averages == {"precision": ["1"]}
    found = evaluate({"label": [0, 1], "score": [0.1, 0.9]})
    assert (found.left_out_of_averages, found.notes) == ({}, [])


def test_compare_names_each_sides_own():
    found = compare(ROWS, decision="timid", against_decision="label")
    assert found.left_out_of_averages == {"a": {"precision": ["c"]}, "b": {}}
    assert found.notes == ["Classes that were never predicted, left out of macro precision of timid: 'c'."]
