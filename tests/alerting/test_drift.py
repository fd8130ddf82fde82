"""What pages and what does not, through a real backfill."""

import numpy as np
import polars as pl
import pytest

from recallwatch.config import load_config
from recallwatch.signals.drift.rescaling import new_rescaling
from recallwatch.store.files import write_store
from recallwatch.store.history import read_history
from recallwatch.store.tallies import replace_tallies
from recallwatch.tallies.schema import UNIT, Tallies
from recallwatch.tasks.judge import judge
from tests.alerting.scenes import Scene, incidents, missing, on, positive, region, scored, stretched, traffic
from tests.support import day


def test_a_regional_drop_pages_once_says_where_and_resolves(tmp_path):
    rows = missing(traffic(110), 0.5, (region == "south") & on.is_between(70, 89))
    pages = Scene(tmp_path, rows, 'segments = ["region"]\ncosts = { fp = 5, fn = 200 }').replay()
    assert pages["incident_id"].n_unique() == 1
    assert pages["opened"].min() == 70
    assert pages["resolved"].is_between(90, 104).all()
    assert set(pages["segment_value"]) <= {"south", None}
    alert = pages.filter(signal="recall", segment_value="south").row(0, named=True)
    seen = scored(rows).filter(positive, region == "south", on.is_between(alert["started"], alert["opened"]))
    assert alert["observed_value"] == pytest.approx((seen["score"] >= 0.5).mean(), abs=1e-5)
    assert f"since {day(70)}, on {len(seen)} positive labels" in alert["message"]
    assert "has cost about" in alert["message"]


@pytest.mark.parametrize(("factor", "word"), [(1.6, "overconfident"), (0.6, "underconfident")])
def test_calibration_pages_in_plain_words_while_decisions_stay_the_same(tmp_path, factor, word):
    pages = Scene(tmp_path, stretched(traffic(75), factor, on >= 62)).replay()
    assert set(pages["signal"]) == {"calibration"}
    assert 62 <= pages["opened"].min() <= 66
    assert word in pages["message"][0]


def with_uneven_days(rows):
    """The labels follow the scores more closely on some days than on others, which makes the slope noisy."""
    rng = np.random.default_rng(3)
    slope = rng.lognormal(0, 0.3, rows["day"].max() + 1)[rows["day"].to_numpy()]
    logit = scored(rows.with_columns(stretch=1.0)).select((pl.col("score") / (1 - pl.col("score"))).log()).to_series()
    return rows.with_columns(label=(rng.logistic(size=len(rows)) < slope * logit.to_numpy()).astype(np.int8))


def test_scores_that_are_suddenly_stretched_page_on_fewer_labels(tmp_path, monkeypatch):
    scene = Scene(tmp_path, stretched(with_uneven_days(traffic(80, per_day=300)), 1.5, on >= 62), "")
    first = scene.replay().sort("opened").row(0, named=True)
    assert first["started"] >= 62
    assert "overconfident" in first["message"]
    monkeypatch.setattr("recallwatch.signals.drift.watch.new_rescaling", lambda *_: None)
    assert (scene.replay()["opened"] > first["opened"]).all()


def test_scores_that_are_stretched_just_after_another_page_are_a_page_of_their_own(tmp_path):
    rows = traffic(80).with_columns(pl.col("prior") + 0.6 * (on >= 60))
    pages = Scene(tmp_path, stretched(rows, 1.8, on >= 65), "").replay().sort("opened")
    assert pages["opened"][0] < 65
    [later] = pages.filter(pl.col("opened") >= 65)["message"]
    assert "overconfident" in later


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            lambda rows: stretched(
                rows.with_columns(evidence=pl.col("evidence") + (on >= 60) * (1.5 * positive - 0.75)), 1.6, on >= 60
            ).with_columns(pl.col("prior") / pl.col("stretch")),
            id="it is surer for good reason",
        ),
        pytest.param(lambda rows: missing(rows, 0.3, on < 60), id="a blind spot is mended"),
        pytest.param(lambda rows: stretched(rows, 1.7, on < 60), id="the model is recalibrated"),
        pytest.param(
            lambda rows: rows.with_columns(evidence=pl.col("evidence") + 0.7 * (positive & (on >= 60))),
            id="its features improve",
        ),
        pytest.param(
            lambda rows: pl.concat([rows.filter(on < 60), traffic(85, prevalence=0.45, seed=1).filter(on >= 60)]),
            id="the mix is riskier and the model knows",
        ),
    ],
)
def test_an_improvement_or_a_new_mix_does_not_page(tmp_path, change):
    assert Scene(tmp_path, change(traffic(85))).replay().is_empty()


def test_a_shift_too_small_to_matter_is_quiet_at_any_volume(tmp_path):
    scene = Scene(tmp_path, traffic(80, per_day=100), "")
    scene.replay()

    def replay_with(recall):
        """Tallies stand in for a million rows a day, 200,000 of them positive."""
        config, rng = load_config(scene.config), np.random.default_rng(0)
        hits = rng.binomial(200_000, np.where(np.arange(80) < 60, 0.8, recall))
        cells = [(day(d), flagged, n) for d in range(80) for flagged, n in enumerate((200_000 - hits[d], hits[d]))]
        arrivals = pl.DataFrame(cells, ["day", "flagged", "n"], orient="row").with_columns(weight="n", weight_sq="n")
        with write_store(scene.store) as writer, writer.draft() as store:
            store.execute("DELETE FROM internal.arrivals")
            overall = arrivals.with_columns(**dict.fromkeys(UNIT), bin=-1, actual=1, age=0)
            replace_tallies(store, "model", [], Tallies.of(arrivals=[overall]))
            judge(store, config, config.monitors["model"], read_history(store, "model"), day(79), True)
        return scene.pages()

    assert replay_with(0.797).is_empty()
    assert replay_with(0.77)["opened"].to_list() == [61]


def test_young_days_are_compared_with_their_like(tmp_path):
    pages = Scene(tmp_path, missing(traffic(100, delay=14), 0.4, on >= 88)).replay()
    assert 88 <= pages["opened"].min() <= 94  # long before those days are final
    assert "still arriving" in pages["message"][0]


def test_twenty_rows_a_day_page_over_a_longer_span(tmp_path):
    pages = Scene(tmp_path, missing(traffic(150, per_day=20), 0.4, on >= 110), "").replay()
    assert 110 <= pages["opened"].min() <= 125


def test_a_drop_that_doubles_opens_a_new_incident(tmp_path):
    rows = missing(missing(traffic(85, per_day=1500), 0.2, on >= 60), 0.7, on >= 80)
    pages = Scene(tmp_path, rows).replay()
    assert incidents(pages) == [61, 80]
    assert pages.filter(opened=80)["message"].str.contains("clearly worse").sum() == 1


def test_a_bad_release_pages_and_its_slice_closes_once_gone_but_a_shadow_never_pages(tmp_path):
    released = on.is_between(60, 64)
    live = missing(traffic(95, per_day=300), 0.5, released)
    live = live.with_columns(model_version=pl.when(released).then(pl.lit("v2")).otherwise(pl.lit("v1")))
    shadow = missing(live, 0.9, on >= 30).with_columns(model_version=pl.lit("shadow"))
    scene = Scene(tmp_path, pl.concat([live, shadow]), 'live_version = ["v1", "v2"]')
    pages = scene.replay()
    assert set(pages["segment_value"]) == {None, "v2"}
    assert set(pages["opened"]) == {60}
    assert scene.query("FROM causes")["condition"].to_list() == ["\"model_version\" = 'v2'"]
    assert set(pages.filter(segment_value="v2").select("resolved", "resolution").rows()) == {(64 + 28, "retired")}


def test_weights_count_by_their_effective_size(tmp_path):
    rows = traffic(75).with_columns(weight=1000 * (2 * pl.col("luck").shuffle(1)).exp())
    pages = Scene(tmp_path, missing(rows, 0.4, on >= 70), 'predictions.weight = "weight"').replay()
    assert pages["opened"].min() == 70
    assert "the equivalent of" in pages["message"][0]


@pytest.mark.parametrize("kind", ["decisions", "ranks", "chargebacks"])
def test_recall_is_judged_without_probabilities_or_negatives(tmp_path, kind):
    rows = scored(missing(traffic(70, delay=3 * (kind == "chargebacks")), 0.4, on >= 62))
    if kind == "decisions":
        scene = Scene(tmp_path, rows.with_columns(prediction=pl.col("score") >= 0.5), "")
        scene.change("ALTER TABLE predictions DROP score")
    elif kind == "ranks":
        scene = Scene(tmp_path, rows.with_columns(score="evidence"), 'threshold = 1.7\npredictions.score_type = "rank"')
    else:
        scene = Scene(tmp_path, rows, 'labels = { missing = "negative", wait_days = 20 }', labelled=positive)
    pages = scene.replay()
    assert set(pages["signal"]) == {"recall"}
    assert 62 <= pages["opened"].min() <= 66


def test_the_reference_learns_from_the_days_under_no_page_once_they_are_four_weeks_old(tmp_path):
    scene = Scene(tmp_path, missing(traffic(150, per_day=300), 0.6, on.is_between(30, 33)))
    pages = scene.replay()
    days = scene.query("FROM reference_days")["day"].to_list()
    healthy = [day(n) for n in range(150 - 28) if not 30 <= n < pages["resolved"].max()]
    assert sorted(days) == healthy[: len(days)]
    assert len(days) > 56


def test_stages_that_are_fitted_side_by_side_give_the_same_pages(tmp_path, monkeypatch):
    moves = f"threshold = [{{ value = 0.5 }}, {{ from = {day(40)}, value = 0.4 }}]"
    rows = missing(traffic(85, delay=5), 0.5, (region == "south") & (on >= 70))
    scene = Scene(tmp_path, rows, f'segments = ["region"]\n{moves}')
    in_turn = scene.replay()
    assert in_turn["opened"].min() in range(70, 80)
    monkeypatch.setattr("recallwatch.signals.drift.days_at_ages._LEAST_UNITS_FOR_THREADS", 1)
    assert scene.replay().equals(in_turn)


def test_a_new_mix_of_slices_is_not_taken_for_rescaled_scores(tmp_path, monkeypatch):
    def steps_found(*arguments):
        steps.append(new_rescaling(*arguments))
        return steps[-1]

    steps = []
    monkeypatch.setattr("recallwatch.signals.drift.watch.new_rescaling", steps_found)
    rows = stretched(traffic(80), 0.3, region == "west")
    rows = rows.filter((on < 62) | (region == "west") | (pl.col("luck") < 0.1))
    Scene(tmp_path / "without the segment", rows, "").replay()
    assert 62 in {step.onset for step in steps if step}
    steps.clear()
    assert Scene(tmp_path / "with it", rows).replay().is_empty()
    assert 62 not in {step.onset for step in steps if step}
