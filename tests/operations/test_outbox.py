"""At least once, in order, per channel."""

import logging
import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from benchmarks.receivers import Receiver, Reply
from recallwatch.channels.dispatch import dispatch
from recallwatch.channels.notification import Message, Notification
from recallwatch.flows.telling import report_crash
from recallwatch.store import outbox
from recallwatch.store.files import write_store
from tests.operations.events import HTTP_TYPES, SECRET, event, kinds, over_http, webhook


def ids(receiver):
    return [message["event_id"] for message in receiver.messages]


def send(site):
    notification = Notification(event(), "it", datetime.now(UTC))
    dispatch(site.config.channels, [Message(notification)], None)
    return notification


@pytest.fixture
def logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("recallwatch"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    for name in ("httpx", "httpcore", "apprise", "urllib3"):
        caplog.set_level(logging.DEBUG, name)
    return caplog


@pytest.mark.parametrize("kind", HTTP_TYPES)
def test_passing_faults_are_retried(site, hook, kind):
    hook.script = [Reply(429), Reply(503), Reply(None)]
    sent = send(site.configure(it=over_http(kind, hook.address)))
    assert (sent.delivered, sent.attempts, sent.error, len(hook.accepted)) == (True, 4, None, 1)


@pytest.mark.parametrize("status", [400, 403, 404, 410])
@pytest.mark.parametrize("kind", HTTP_TYPES)
def test_other_refusals_are_reported_after_one_attempt(site, hook, kind, status):
    hook.always = Reply(status, "no_service")
    sent = send(site.configure(it=over_http(kind, hook.address)))
    assert (sent.delivered, len(hook.requests)) == (False, 1)
    assert str(status) in sent.error


@pytest.mark.parametrize("kind", HTTP_TYPES)
def test_secrets_stay_out_of_logs_and_the_store(site, hook, logs, kind):
    hook.script = [Reply(500, SECRET), Reply(404, f"Cannot POST /hooks/{SECRET}")]
    site.configure(
        f'heartbeat_url = "{hook.url}/ping/{SECRET}"',
        it=over_http(kind, hook.address),
    )
    assert site.deliver(event()) == 1
    errors = site.deliveries("error")
    assert site.deliver() == 0
    with socket.socket() as unheard:  # held, so that no other test's server can take the port
        unheard.bind(("127.0.0.1", 0))
        assert not send(site.configure(it=over_http(kind, f"127.0.0.1:{unheard.getsockname()[1]}"))).delivered
    assert "404" in logs.text and "404" in str(errors)
    assert SECRET not in logs.text + str(errors) + repr(site.config)
    assert SECRET.encode() not in site.config.store.read_bytes()


def test_a_redirect_is_not_followed(site, hook, start):
    elsewhere = start(Receiver())
    hook.always = Reply(307, headers={"Location": elsewhere.url})
    sent = send(site.configure(it=webhook(hook)))
    assert "redirects" in sent.error and elsewhere.requests == []


def test_retry_after_is_waited_for(site, hook):
    hook.script = [Reply(429, headers={"Retry-After": "1"})]
    assert send(site.configure(it=webhook(hook))).delivered
    assert hook.requests[1].at - hook.requests[0].at >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_binds_the_next_run_too(site, hook, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True) if as_date else "3600"
    hook.script = [Reply(429, headers={"Retry-After": later})]
    site.configure(hook=webhook(hook))
    assert (site.deliver(event()), site.deliver(), len(hook.requests)) == (1, 1, 1)


def test_what_is_undelivered_goes_out_in_order_with_the_next_run(site, hook, start):
    healthy = start(Receiver())
    site.configure(flaky=webhook(hook), healthy=webhook(healthy))
    hook.always = Reply(500)
    assert site.deliver(event(), event(incident="i2")) == 2
    assert {request.json["event_id"] for request in hook.requests} == {"i1-opened"}
    hook.always = None
    assert site.deliver(event("resolved")) == 0
    assert site.deliver() == 0
    assert ids(hook) == ids(healthy) == ["i1-opened", "i2-opened", "i1-resolved"]
    assert hook.requests[0].body == hook.accepted[0].body
    assert site.deliveries("status, attempts, delivered_at IS NOT NULL")[0] == ("delivered", 5, True)


def test_a_hanging_channel_delays_no_other(site, start):
    other_is_done = threading.Event()

    class Hanging(Receiver):
        def judge(self, request):
            return Reply(200 if other_is_done.wait(20) else 400)

    class Healthy(Receiver):
        def judge(self, request):
            if request.json["event"] == "resolved":
                other_is_done.set()
            return Reply()

    site.configure(a=webhook(start(Hanging()), timeout=30), b=webhook(start(Healthy())))
    assert site.deliver(event(), event("resolved")) == 0


def test_a_silent_server_times_out(site, start):
    release = threading.Event()

    class Silent(Receiver):
        def judge(self, request):
            release.wait(20)
            return Reply(None)

    sent = send(site.configure(it=webhook(start(Silent()), timeout=0.05, retries=1)))
    release.set()
    assert (sent.attempts, sent.error) == (2, "no answer within 0.05 seconds")


def test_a_message_that_is_always_refused_stops_holding_up_other_incidents(site, start, cli):
    class Picky(Receiver):
        def judge(self, request):
            return Reply(413 if request.json["event_id"] == "i1-opened" else 200)

    hook = start(Picky())
    site.configure(hook=webhook(hook))
    assert (site.deliver(event(), event("resolved"), event(incident="i2")), ids(hook)) == (3, [])
    assert (site.deliver(), ids(hook)) == (2, ["i2-opened"])

    listed = cli("deliveries", "--config", site.path, "--json").json
    assert [(row["event_id"], row["attempts"]) for row in listed] == [("i1-opened", 2), ("i1-resolved", 0)]
    assert cli("deliveries", "--config", site.path, "--discard", "nonsense").status == 2
    assert cli("deliveries", "--config", site.path, "--discard", "i1-opened").status == 0
    assert (site.deliver(), ids(hook)) == (0, ["i2-opened", "i1-resolved"])
    assert site.deliveries("status")[0] == ("discarded",)


def test_a_missing_variable_or_channel_loses_nothing(site, hook, monkeypatch, logs):
    site.configure(hook={"type": "webhook", "url_env": "HOOK_URL"})
    assert site.deliver(event()) == 1
    assert "HOOK_URL, which is not set" in logs.text
    assert site.configure().deliver() == 0
    assert site.deliveries("status, error") == [("discarded", "the channel was removed, or leads elsewhere now")]
    monkeypatch.setenv("HOOK_URL", hook.url)
    assert site.configure(hook={"type": "webhook", "url_env": "HOOK_URL"}).deliver() == 0
    assert ids(hook) == ["i1-opened"]


def test_routing_by_monitor_and_severity(site, start):
    pager, chat = start(Receiver()), start(Receiver())
    site.configure(
        monitors={"fraud": "", "churn": 'channels = ["chat"]', "quiet": "channels = []"},
        pager=webhook(pager),
        chat=webhook(chat, severities=["page", "notice"]),
    )
    site.deliver(
        event(),
        event(incident="n1", severity="notice"),
        event(incident="c1", monitor="churn"),
        event(incident="q1", monitor="quiet"),
    )
    assert (ids(pager), ids(chat)) == (["i1-opened"], ["i1-opened", "n1-opened", "c1-opened"])


def test_a_recovery_goes_to_those_who_heard_of_the_incident(site, start):
    old, new = start(Receiver()), start(Receiver())
    channels = {"old": webhook(old), "new": webhook(new)}
    site.configure(monitors={"fraud": 'channels = ["old"]'}, **channels).deliver(event())
    site.configure(monitors={"fraud": 'channels = ["new"]'}, **channels).deliver(event("resolved"))
    assert (ids(old), ids(new)) == (["i1-opened", "i1-resolved"], [])


def test_an_event_is_queued_once_and_only_with_its_transaction(site, hook):
    config = site.configure(hook=webhook(hook)).config
    with write_store(config.store) as writer, writer.draft() as store, pytest.raises(KeyError), store.transaction():
        outbox.add_news(store, [event(incident="undone")])
        raise KeyError
    site.deliver(event())
    site.deliver(event())
    assert ids(hook) == ["i1-opened"]


def test_a_run_with_nothing_to_send_leaves_the_store_alone(site, hook):
    site.configure(hook=webhook(hook)).deliver(event())
    before = site.config.store.stat()
    assert site.deliver() == 0
    assert site.config.store.stat().st_mtime_ns == before.st_mtime_ns


def test_a_failing_monitor_pages_once_without_a_store_and_resolves(site, hook):
    site.configure(hook=webhook(hook))
    assert site.deliver(fraud="There is no table 'predictions'.") == 0
    assert site.deliver(fraud="There is no table 'predictions'.") == 0
    assert not site.config.store.exists()
    [page] = hook.messages
    assert (page["event"], page["monitor"]) == ("opened", "fraud") and "no table 'predictions'" in page["summary"]

    site.queue()
    assert (site.deliver(), site.deliver()) == (0, 0)
    assert [(m["event"], m["incident_id"]) for m in hook.messages[1:]] == [("resolved", page["incident_id"])]
    assert site.deliveries("event, status") == [("opened", "delivered"), ("resolved", "delivered")]

    site.deliver(fraud="Again.")
    assert hook.messages[2]["event"] == "opened" and hook.messages[2]["incident_id"] != page["incident_id"]


def test_news_of_a_failure_waits_for_a_dead_channel(site, hook):
    site.configure(hook=webhook(hook, retries=0)).queue()
    hook.always = Reply(503)
    assert (site.deliver(fraud="Broken."), site.deliver(fraud="Broken."), site.deliver()) == (1, 1, 2)
    hook.always = None
    assert site.deliver() == 0
    assert kinds(hook) == ["opened", "resolved"]
    assert len({request.body for request in hook.requests[:-1]}) == 1


def test_a_crash_is_reported_while_another_process_is_the_writer(site, hook):
    config = site.configure(hook=webhook(hook)).config
    with write_store(config.store):
        report_crash(config, "Another recallwatch is writing")
        report_crash(config, "Another recallwatch is writing")
    site.queue()
    site.deliver()
    assert kinds(hook) == ["opened", "resolved"]


def test_a_failure_is_reported_when_the_store_is_what_failed(site, hook):
    site.configure(hook=webhook(hook)).config.store.write_text("not a database")
    assert site.deliver(fraud="Cannot open the store.") == 0
    assert len(hook.messages) == 1


def test_the_heartbeat_follows_only_a_good_run(site, hook, start):
    switch = start(Receiver())
    site.configure(f'heartbeat_url = "{switch.url}/ping"', hook=webhook(hook, retries=0)).queue()
    site.deliver(fraud="Broken.")
    hook.always = Reply(503)
    site.deliver()
    assert switch.requests == []
    hook.always, switch.script = None, [Reply(502)]
    assert site.deliver() == 0
    assert [(request.method, request.path) for request in switch.accepted] == [("GET", "/ping")]
