import shutil

import numpy as np
import polars as pl
import pytest

from recallwatch.config import load_config
from recallwatch.tasks.report import write_report
from tests.report.pages import MARKUP
from tests.support import Project, day, scored_rows

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
predicted_on = pl.col("predicted_at").dt.date()


def reported(project, as_of):
    project.backfill(as_of)
    project.page = project.folder / "report.html"
    write_report(load_config(project.config), project.page)
    return project


@pytest.fixture(scope="session")
def fraud(tmp_path_factory):
    """Version v2 begins on day 68 and misses positives in the west. Day 62 has no scores."""
    predictions, labels = scored_rows(days=80, per_day=450)
    released = predicted_on >= day(68)
    score = pl.when(released & (pl.col("region") == "west")).then(pl.col("score") * 0.6).otherwise("score")
    predictions = predictions.with_columns(
        score=pl.when(predicted_on != day(62)).then(score),
        model_version=pl.when(released).then(pl.lit("v2")).otherwise(pl.lit("v1")),
    )
    settings = """
        segments = ["region"]
        reference = [2025-01-01, 2025-02-25]
        labels.wait_days = 3
        targets = [{ metric = "precision", min = 0.6 }]
    """
    project = Project(tmp_path_factory.mktemp("fraud"), settings, predictions=predictions, labels=labels)
    project.rows = predictions.join(labels, on="prediction_id").filter(pl.col("labeled_at").dt.date() <= day(79))
    return reported(project, day(79))


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    """Three classes and a fourth that is never true, with markup in names. Two years without rows follow."""
    predictions, _ = scored_rows(days=30, per_day=120)
    names, rng = [MARKUP, "=1+1", 'say "ü"\\', "never"], np.random.default_rng(1)
    scores = rng.dirichlet([1, 1, 1, 0.3], len(predictions))
    actual = (scores[:, :3] / rng.exponential(size=(len(scores), 3))).argmax(axis=1)
    predictions = predictions.drop("score").hstack(pl.DataFrame(scores, [f"s{k}" for k in range(4)]))
    predictions = predictions.with_columns(pl.col("region").replace({"west": MARKUP, "south": None}))
    labels = predictions.select("prediction_id", label=pl.Series(names).gather(actual))
    settings = "\n".join(f"predictions.scores.'{name}' = 's{k}'" for k, name in enumerate(names))
    settings += f"\nsegments = ['region']\ntargets = [{{ metric = 'recall', min = 0.95, class = '{MARKUP}' }}]"
    project = Project(tmp_path_factory.mktemp("topics"), settings, predictions=predictions, labels=labels)
    project.rows = predictions.with_columns(labels["label"], predicted=pl.Series(names).gather(scores.argmax(axis=1)))
    return reported(project, day(720))


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """One monitor for each other kind of binary model, all too young for a reference, and one never run."""
    predictions, labels = scored_rows(days=12, per_day=100)
    tables = {
        "decided": predictions.select("prediction_id", "predicted_at", prediction=pl.col("score") > 0.5),
        "ranked": predictions.with_columns(pl.col("score") * 900),
        "clicks": labels.filter(label=1),
    }
    project = Project(tmp_path_factory.mktemp("fleet"), predictions=predictions, labels=labels, **tables)
    monitors = {
        "decided": 'predictions.table = "decided"\ntargets = [{ metric = "recall", min = 0.99 }]',
        "ranked": 'threshold = 450\npredictions = { table = "ranked", score_type = "rank" }',
        "clicks": 'labels = { table = "clicks", missing = "negative", wait_days = 4 }',
        "unrun": "",
    }
    texts = [f'[monitors.{name}]\ndatabase = "warehouse.duckdb"\n{settings}\n' for name, settings in monitors.items()]
    project.config.write_text("".join(texts[:-1]))
    project.backfill(day(11))
    project.config.write_text("".join(texts))
    project.page = project.folder / "report.html"
    write_report(load_config(project.config), project.page)
    return project


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so it stops before other modules' tests start."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *QUIET])
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it logs anything, throws, or asks for any other address."""
    pages, faults = [], []

    def open_page(path, address="", **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
