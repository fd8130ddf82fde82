import re
import shutil
from datetime import UTC, date, datetime, timedelta

from sklearn.metrics import recall_score

from recallwatch import evaluate
from recallwatch.config import load_config
from recallwatch.config.decisions import DecisionSettings
from recallwatch.report.evaluation import write_evaluation
from recallwatch.store.files import read_store
from recallwatch.store.requests import OperatorRequest, submit
from recallwatch.store.runs import note_outcome
from recallwatch.store.tallies import read_tallies
from recallwatch.tallies.classes import Classes
from recallwatch.tasks.report import write_report
from tests.detection.scenes import street_project
from tests.report.conftest import predicted_on, reported
from tests.report.pages import MARKUP
from tests.support import day

CURVES = {"reliability", "roc", "precision-recall"}
UNMET = 'targets = [{ metric = "recall", min = 0.99 }]'

# Presses every switch in every slice and class, and returns each view in which something is not a number.
EVERY_VIEW = """() => [...sources.keys()].flatMap((monitor) => {
    const section = sectionNamed(monitor);
    const periods = section.periods.filter((period) => period.window_days);
    return (section.units ?? []).flatMap((unit, index) => (index ? periods.slice(-1) : periods).flatMap((period) => {
        choices = { monitor, unit: unitKey(unit), window: period.window_days, period: period.kind };
        render();
        return /NaN|undefined|Infinity|\\[object/.test(main.innerHTML) ? [choices] : [];
    }));
})"""


def drawn(page):
    """The charts that have a line of some length."""
    script = """() => [...document.querySelectorAll("main [data-chart]")]
        .filter((chart) => [...chart.querySelectorAll("path.line")].some((line) => line.getBBox().width > 10))
        .map((chart) => chart.dataset.chart)"""
    return set(page.evaluate(script))


def recall_shown(page):
    return page.inner_text("[data-metric=recall] b")


def recall_between(rows, first, last):
    rows = rows.filter(predicted_on.is_between(day(first), day(last)))
    return f"{recall_score(rows['label'], rows['score'].fill_null(0) >= 0.5):.3f}"


def test_the_page_opens_with_what_is_broken_even_without_scripts(fraud, visit):
    labels = len(fraud.rows.filter(predicted_on >= day(68), region="west"))
    page = visit(fraud.page, java_script_enabled=False)
    assert "open incident" in page.inner_text("h1")
    opening = page.text_content("header")
    for fact in ("Recall in region = west fell", "10 Mar 2025", f"{labels:,}"):
        assert fact in opening


def test_every_chart_is_drawn_with_its_marks(fraud, visit):
    page = visit(fraud.page)
    assert drawn(page) >= CURVES | {"recall", "precision", "ece", "roc_auc", "average_precision", "n", "arrival"}
    for mark in (".band", ".line.reference", ".reference-days", ".ribbon", ".line.version", ".provisional-days"):
        assert page.locator(f"main [data-chart=recall] svg {mark}").count(), mark
    assert page.text_content("[data-chart=recall] .mark.version") == "v2"
    assert page.text_content("[data-chart=precision] .mark.target") == "target ≥ 0.6"
    assert page.locator(".calendar .failed").count() == 1
    assert page.locator(".glance svg").count()
    page.hover("main [data-chart=recall] svg")
    assert "95% interval" in page.inner_text("#tooltip")
    assert page.evaluate(EVERY_VIEW) == []


def test_switches_change_the_figures_and_the_charts_and_survive_in_the_address(fraud, visit):
    page, west = visit(fraud.page), fraud.rows.filter(region="west")

    def line():
        return page.get_attribute("main [data-chart=recall] path.line.first:not(.young)", "d")

    lines = [line()]
    assert recall_shown(page) == recall_between(fraud.rows, 70, 76)
    page.select_option("#slice", label="region = west")
    lines.append(line())
    assert recall_shown(page) == recall_between(west, 70, 76)
    page.click("#window-28")
    lines.append(line())
    assert recall_shown(page) == recall_between(west, 49, 76)
    page.click("#days-28")
    assert len({*lines, line()}) == 4
    page.click("#period-provisional")
    page.reload()
    assert recall_shown(page) == recall_between(west, 52, 79)
    page.click("#slices a:text('region = north')")
    assert page.inner_text("#figures h2") == "model · region = north"


def test_slices_come_worst_first_and_can_be_sorted(fraud, visit):
    page = visit(fraud.page, "#unit=nonsense&window=5&days=-3")
    assert page.inner_text("#slices tbody a") == "region = west"
    for _ in range(2):
        page.click("#slices th button:text('Labels')")
    assert page.inner_text("#slices tbody a") == "model_version = v2"


def test_names_stay_text(topics, visit):
    page = visit(topics.page)
    assert MARKUP in page.inner_text("header")
    assert "<span" not in page.inner_text("header")
    page.select_option("#slice", label=f"region = {MARKUP}")
    assert MARKUP in page.inner_text("[data-chart=confusion]")
    assert "Macro recall leaves out each class that has no true rows: never." in page.inner_text("#classes")
    page.select_option("#class", label=MARKUP)
    assert page.inner_text("#figures h2") == f"model · region = {MARKUP}, class {MARKUP}"
    assert drawn(page) >= CURVES
    assert page.locator("h2 b, th b, a b").count() == 0
    page.select_option("#class", label="never")
    assert recall_shown(page) == "\N{EN DASH}"
    assert page.evaluate(EVERY_VIEW) == []


def test_each_kind_of_monitor_gets_only_the_charts_that_mean_something(fleet, visit):
    page = visit(fleet.page)
    assert "no usable reference" in page.inner_text(".lede")
    assert page.text_content(".glance .mark.target") == "target ≥ 0.99"
    for monitor, curves in {"decided": set(), "ranked": CURVES - {"reliability"}, "clicks": CURVES}.items():
        page.select_option("#monitor", monitor)
        assert "recall" in drawn(page)
        assert drawn(page) & CURVES == curves
    page.click("#period-provisional")
    assert not drawn(page) & CURVES
    page.click("#monitors a:text('unrun')")
    assert "no predictions for this monitor" in page.inner_text("main")
    assert page.evaluate(EVERY_VIEW) == []


def test_a_detector_has_map_and_no_roc_curve(tmp_path, visit):
    project = street_project(tmp_path, "reference = [2025-01-01, 2025-01-14]", days=20, per_day=20)
    page = visit(reported(project, day(30)).page)
    assert drawn(page) & (CURVES | {"map"}) == {"map", "reliability", "precision-recall"}
    assert "from 0." in page.inner_text("[data-metric=map]")
    assert page.evaluate(EVERY_VIEW) == []


def test_an_evaluation_is_drawn_with_the_same_charts(fraud, tmp_path, visit):
    with read_store(fraud.store) as store:
        tallies = read_tallies(store, "model", [day(number) for number in range(10)])
    write_evaluation(tmp_path / "one.html", MARKUP, tallies, Classes(("0", "1"), binary=True), DecisionSettings())
    page = visit(tmp_path / "one.html")
    assert page.inner_text("h1") == MARKUP
    assert drawn(page) == CURVES
    assert recall_shown(page) == recall_between(fraud.rows, 0, 9)
    assert "Missed" in page.inner_text("[data-chart=confusion]")


def test_an_evaluation_asks_to_choose_a_class_only_while_none_is_chosen(topics, tmp_path, visit):
    scores = dict(
        zip(load_config(topics.config).monitors["model"].declared_classes, ["s0", "s1", "s2", "s3"], strict=True)
    )
    evaluate(topics.rows, scores=scores, score_type="rank", report=tmp_path / "classes.html")
    page = visit(tmp_path / "classes.html")
    page.select_option("#class", label="never")
    assert "This class has no" in page.inner_text("main")
    assert "choose a class" not in page.inner_text("main").lower()


def test_a_phone_needs_no_sideways_scrolling(fraud, topics, visit):
    for project in (fraud, topics):
        page = visit(project.page, viewport={"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        tables = "[...document.querySelectorAll('.scroll:not(:has(.matrix))')]"
        assert page.evaluate(f"{tables}.every((each) => each.scrollWidth <= each.clientWidth + 1)")


def test_no_line_breaks_inside_a_date(fraud, visit):
    page = visit(fraud.page, viewport={"width": 360, "height": 740})
    for part in ("header", "#alerts"):
        dates = page.locator(f"{part} span.day")
        assert dates.count() == len(re.findall(r"\d{4}-\d\d-\d\d", page.text_content(part))) > 0
        assert dates.evaluate_all("(dates) => dates.every((date) => date.getClientRects().length <= 1)")


def test_an_incident_shows_its_cause_with_a_chart_and_ends_with_what_to_do(fraud, visit):
    page = visit(fraud.page)
    incident, cause = fraud.query("SELECT incident_id, message FROM causes WHERE condition LIKE '%west%'").row(0)
    card = page.locator(".incident", has_text=incident)
    assert card.locator(".cause").first.inner_text() == cause
    assert card.locator("[data-chart=cause] path.line").count() == 2
    assert all(text.startswith("Next:") for text in page.locator(".incident > :last-child").all_inner_texts())
    assert incident in card.locator(".next code").last.inner_text()


def test_silenced_incidents_come_last_and_the_headline_names_a_failed_monitor(fleet, cli, tmp_path, visit):
    text = fleet.config.read_text().replace("warehouse.duckdb", str(fleet.database))
    (config := tmp_path / "recallwatch.toml").write_text(text.replace("threshold = 450", f"threshold = 450\n{UNMET}"))
    shutil.copy(fleet.store, tmp_path)
    assert cli("backfill", "--config", config, "--monitor", "ranked", "--as-of", day(11)).status == 0
    note_outcome(tmp_path / fleet.store.name, {"clicks": "The table is gone."}, datetime.now(UTC))
    for silenced, paging in (("decided", "ranked"), ("ranked", "decided")):
        asked = OperatorRequest(silenced, "silence", last_day=date.today() + timedelta(2), reason="known")
        for request in (OperatorRequest(paging, "unsilence"), asked):
            submit(tmp_path / fleet.store.name, request)
        write_report(load_config(config), tmp_path / "page.html")
        page = visit(tmp_path / "page.html", java_script_enabled=False)
        assert page.locator(".incident .tags b").all_inner_texts() == [paging, silenced]
        assert page.inner_text("h1") == "2 open incidents (1 silenced), and clicks has failed"


def test_calibration_error_is_put_down_to_few_labels_only_while_nothing_pages_for_it(fraud, visit):
    page = visit(fraud.page)
    assert "rises with fewer labels" in page.inner_text("[data-metric=ece]")
    alert = {"signal": "calibration", "subject": "drift", "headline": "Scores have become overconfident."}
    page.evaluate("(alert) => { sectionNamed('model').alerts.push(alert); render(); }", alert)
    caption = page.inner_text("[data-metric=ece].bad")
    assert "an alert is open" in caption and "fewer labels" not in caption


def test_an_alert_about_all_classes_is_charted_with_the_recall_that_it_quotes(topics, visit):
    page = visit(topics.page)
    chart = "glance(sectionNamed('model'), unitKey(OVERALL), { signal, subject, since: '2025-01-20' }).dataset.chart"
    for alert, metric in (("['recall', 'drift']", "weighted_recall"), ("['target', 'recall min']", "recall")):
        assert page.evaluate(f"(([signal, subject]) => {chart})({alert})") == metric
    assert "Recall over all classes" in page.inner_text("main [data-chart=recall]")


def test_drift_is_charted_over_a_window_and_an_outage_day_by_day(fraud, visit):
    page = visit(fraud.page)
    page.evaluate("sectionNamed('model').timelines.forEach((row) => (row.recall_by_amount = row.recall))")
    chart = "glance(sectionNamed('model'), unitKey(OVERALL), { signal, subject: '', since: '2025-03-10' })"
    for signal, days in {"recall": 7, "recall_by_amount": 7, "no_data": 1}.items():
        assert f" {days}-day window" in page.evaluate(f"(signal) => {chart}.textContent", signal), signal


def test_a_model_that_always_answers_gets_no_figures_about_answering(fleet, visit):
    listed = visit(fleet.page, "#monitor=decided").text_content("[data-chart=figures]")
    assert "Accuracy" in listed and "Coverage" not in listed and "when it answers" not in listed


def test_back_returns_to_the_last_view_and_every_address_names_its_monitor(fraud, visit):
    page = visit(fraud.page)
    assert "monitor=model" in page.url
    page.select_option("#slice", label="region = west")
    page.click("#window-28")
    page.go_back()
    page.wait_for_selector("#window-7[aria-pressed=true]")
    assert page.inner_text("#figures h2") == "model · region = west"
    page.go_back()
    page.wait_for_selector("#figures h2:text('All predictions')")
    page.go_forward()
    page.wait_for_selector("#figures h2:text('west')")


def test_a_tap_leaves_a_chart_s_values_until_the_next_tap(fraud, visit):
    page = visit(fraud.page, has_touch=True, viewport={"width": 360, "height": 740})
    for chart in ("main [data-chart=recall] svg", ".calendar .failed"):
        page.locator(chart).scroll_into_view_if_needed()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        page.tap(chart)
        assert "2025" in page.inner_text("#tooltip")
        assert page.is_visible("#tooltip")
    page.tap("[data-chart=quality] figcaption")
    assert page.is_hidden("#tooltip")


def test_the_keyboard_reads_every_chart_and_types_into_a_menu(fraud, visit):
    page = visit(fraud.page)
    page.focus("#slice")
    page.keyboard.type("sou")
    assert page.inner_text("#figures h2") == "model · region = south"
    page.go_back()
    page.wait_for_selector("#figures h2:text('All predictions')")
    for chart in page.locator("main .plot svg, .calendar, .incident .plot svg").all():
        chart.focus()
        page.keyboard.press("Home")
        first = page.inner_text("#tooltip")
        page.keyboard.press("End")
        assert page.is_visible("#tooltip")
        assert page.inner_text("#tooltip") != first
    page.keyboard.press("Escape")
    assert page.is_hidden("#tooltip")


def test_a_link_to_what_the_page_lacks_says_so(fraud, visit):
    page = visit(fraud.page, '#monitor=gone&unit=["region","St. Louis",null]')
    assert "no monitor gone" in page.inner_text("#unknown")
    assert page.inner_text("#figures h2") == "region = St. Louis"
    assert "recallwatch report --slice 'region=St. Louis'" in page.inner_text("#figures")
    assert not page.locator(".tile").count()


def test_a_resolved_incident_links_to_its_days(fraud, visit):
    page = visit(fraud.page)
    page.click("#resolved summary")
    page.click("#resolved a")
    page.focus("main [data-chart=recall] svg")
    page.keyboard.press("Home")
    assert page.inner_text("#tooltip strong") == "18 Feb 2025"  # two weeks before the day with no scores


def test_a_class_has_its_own_table_of_slices_and_paper_has_every_row(topics, visit):
    page = visit(topics.page)
    page.select_option("#class", label="=1+1")
    assert "for class =1+1" in page.inner_text("#slices h2")
    assert "Macro" not in page.inner_text("#slices")
    rows = page.locator("[data-chart=figures] tbody tr")
    assert not rows.last.is_visible()
    page.emulate_media(media="print")
    assert rows.last.is_visible()
