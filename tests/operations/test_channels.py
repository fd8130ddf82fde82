"""Each channel against its service."""

import hashlib
import hmac
import html
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import apprise
import certifi
import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from benchmarks.receivers import Receiver, Reply
from recallwatch.channels import slack
from recallwatch.channels.senders import setting_fault
from recallwatch.channels.text import title
from recallwatch.channels.trial import send_test
from recallwatch.config.channels import CHANNEL_TYPES
from recallwatch.flows.telling import report_crash
from tests.operations.events import HTTP_TYPES, SECRET, email, event, webhook
from tests.operations.services import MailServer, PagerDuty, Slack, eventually

REPORT = "https://reports.example.com/fraud.html"
LINKED = f'report_url = "{REPORT}"'
AWKWARD = "<!channel> <@U1> @everyone a&b\r\nBcc: x@example.com\u2028=?utf-8?q?=0Ay?= \x1b[2J 東京"


@pytest.fixture
def pagerduty(start):
    return start(PagerDuty())


@pytest.fixture
def chat(start):
    return start(Slack())


@pytest.fixture
def text_channels(pagerduty, chat, alertmanager, mail, hook):
    """The settings of every type that writes an event as text for people."""
    return {
        "pd": {"type": "pagerduty", "url": pagerduty.url, "routing_key": SECRET},
        "chat": {"type": "slack", "url": chat.url},
        "am": {"type": "alertmanager", "url": alertmanager.url},
        "mail": email(mail),
        "other": {"type": "apprise", "url": f"json://{hook.address}"},
    }


def test_every_type_is_covered_by_the_shared_tests():
    assert set(CHANNEL_TYPES) == {*HTTP_TYPES, "email"}


def test_a_webhook_gets_the_event_signed(site, hook):
    site.configure(LINKED, hook=webhook(hook, signing_key="key", token="abc"))
    assert site.deliver(replace(event(), alerts=[{"message": AWKWARD, "observed_value": float("nan")}])) == 0
    [request] = hook.accepted
    assert request.json == {
        "event": "opened",
        "event_id": "i1-opened",
        "incident_id": "i1",
        "monitor": "fraud",
        "severity": "page",
        "summary": "fraud: recall fell in region north",
        "alerts": [{"message": AWKWARD, "observed_value": None}],
        "causes": [],
        "next_step": "",
        "report_url": REPORT,
    }
    expected = hmac.new(b"key", request.body, hashlib.sha256).hexdigest()
    assert request.headers["X-Recallwatch-Signature"] == f"sha256={expected}"
    assert request.headers["Authorization"] == "Bearer abc"


def test_pagerduty_wakes_someone_for_each_piece_of_news_and_closes_it_all(site, pagerduty, monkeypatch):
    monkeypatch.setenv("PD_KEY", SECRET + "\n")
    site.configure(LINKED, pd={"type": "pagerduty", "url": pagerduty.url, "routing_key_env": "PD_KEY"})
    assert (site.deliver(event()), site.deliver()) == (0, 0)
    assert (pagerduty.times_paged, list(pagerduty.open)) == (1, [(SECRET, "i1")])
    assert pagerduty.messages[0]["links"] == [{"href": REPORT, "text": "Report"}]
    assert pagerduty.messages[0]["payload"]["severity"] == "critical"
    pagerduty.script = [Reply(None)]
    assert (site.deliver(event("updated")), pagerduty.times_paged) == (0, 2)
    pagerduty.receive(pagerduty.accepted[-1])  # as after a crash
    assert (site.deliver(event("resolved")), pagerduty.times_paged, pagerduty.open) == (0, 2, {})


def test_huge_and_awkward_events_stay_within_each_contract(site, text_channels, chat, mail):
    site.configure(LINKED, **text_channels)
    assert site.deliver(event(incident="東" * 300, value=AWKWARD * 40, alerts=300)) == 0
    assert "and 280 more" in mail.messages[0].get_content()
    assert chat.messages[0]["text"].endswith(REPORT)


def test_a_segment_value_stays_text_in_every_channel(site, text_channels, pagerduty, chat, alertmanager, mail, hook):
    site.configure(**text_channels)
    assert site.deliver(event(value=AWKWARD)) == 0
    shown = r"<!channel> <@U1> @everyone a&b\r\nBcc: x@example.com\u2028=?utf-8?q?=0Ay?= \x1b[2J 東京"

    assert pagerduty.messages[0]["payload"]["summary"].endswith(shown)
    assert alertmanager.firing[0]["annotations"]["summary"].endswith(shown)

    assert chat.control_sequences == []
    assert chat.messages[0]["mrkdwn"] is False
    heading, alert, _footer = html.unescape(chat.messages[0]["text"]).splitlines()
    assert heading.endswith(shown) and alert.endswith(shown)

    [message] = mail.messages
    assert (mail.raw[0].rcpt_tos, message["Bcc"]) == (["oncall@example.com"], None)
    assert len(message["Subject"].splitlines()) == 1 and "<!channel>" in message["Subject"]
    assert message.get_content_type() == "text/plain" and shown in message.get_content()

    for text in (hook.messages[0]["title"], hook.messages[0]["message"]):
        assert not any(mention in text for mention in ("<!channel>", "<@U1>", "@everyone"))
        assert shown in text.replace("\u200b", "")


@pytest.mark.parametrize(
    ("kind", "monitor", "said", "prefix"),
    [
        ("resolved", "tickets", "Resolved on 2025-01-09. It was: Recall fell", ""),
        ("resolved", "tickets", "Accepted as the new reference. It was: Recall of class unresolved fell", "Resolved: "),
        ("resolved", "resolved_tickets", "runs work again.", "Resolved: "),
        ("updated", "tickets", "Also: Input last_updated has turned NULL", "Update: "),
    ],
)
def test_a_title_says_once_what_has_happened_whatever_the_names_in_it(kind, monitor, said, prefix):
    summary = f"{monitor}: {said}"
    assert title(replace(event(kind, monitor=monitor), summary=summary)) == prefix + summary


def test_a_notice_does_not_look_like_a_page(site, pagerduty, chat):
    site.configure(
        pd={"type": "pagerduty", "url": pagerduty.url, "routing_key": SECRET, "severities": "notice"},
        chat={"type": "slack", "url": chat.url, "severities": "notice"},
    )
    assert site.deliver(event(severity="notice")) == 0
    assert (pagerduty.times_paged, len(pagerduty.changes)) == (0, 1)
    assert chat.messages[0]["text"].startswith("Notice: fraud")


def test_slack_is_not_sent_to_faster_than_it_allows(site, chat, monkeypatch):
    chat.seconds_between = 0.2
    monkeypatch.setattr(slack, "PAUSE_SECONDS", 0.2)
    assert site.configure(chat={"type": "slack", "url": chat.url}).deliver(event(), event("resolved")) == 0
    assert len(chat.requests) == 2
    assert chat.messages[1]["text"].startswith("Resolved: fraud")


def test_alertmanager_fires_survives_a_restart_and_resolves(site, alertmanager):
    site.configure(LINKED, am={"type": "alertmanager", "url": alertmanager.url})
    passed_on = alertmanager.downstream
    assert site.deliver(event(), event("updated", value="south")) == 0
    [alert] = alertmanager.firing
    assert alert["labels"] == {
        "alertname": "RecallwatchIncident",
        "monitor": "fraud",
        "incident_id": "i1",
        "severity": "page",
    }
    assert alert["generatorURL"] == REPORT
    assert datetime.fromisoformat(alert["endsAt"]) > datetime.now(UTC) + timedelta(days=7)
    assert eventually(lambda: passed_on.messages)[0]["status"] == "firing"

    alertmanager.stop()
    assert site.deliver() == 1
    alertmanager.start()
    assert alertmanager.firing == []
    assert site.deliver() == 0
    assert "south" in alertmanager.firing[0]["annotations"]["summary"]
    eventually(lambda: len(passed_on.messages) == 2)

    assert site.deliver(event("resolved")) == 0
    eventually(lambda: passed_on.messages[-1]["status"] == "resolved")
    assert site.deliver() == 0
    assert alertmanager.firing == []


def test_alertmanager_keeps_hearing_of_open_incidents_while_runs_crash(site, alertmanager):
    site.configure(am={"type": "alertmanager", "url": alertmanager.url}).deliver(event())
    report_crash(site.config, "No space left on device")
    alertmanager.stop()
    alertmanager.start()
    report_crash(site.config, "No space left on device")
    assert len(alertmanager.firing) == 2
    site.deliver()
    assert [alert["labels"]["incident_id"] for alert in alertmanager.firing] == ["i1"]


def test_an_incident_is_one_mail_thread(site, mail):
    assert site.configure(LINKED, mail=email(mail)).deliver(event(), event("resolved")) == 0
    opened, resolved = mail.messages
    assert opened["Subject"] == "[recallwatch] fraud: recall fell in region north"
    assert opened["References"] == resolved["References"]
    assert opened["Message-ID"] != resolved["Message-ID"]
    assert "Recall fell to 0.61" in opened.get_content() and REPORT in opened.get_content()


@pytest.mark.parametrize(("reply", "undelivered", "attempts"), [("451 later", 0, 2), ("554 spam", 1, 1)])
def test_mail_is_retried_only_after_a_temporary_refusal(site, mail, reply, undelivered, attempts):
    mail.script = [reply]
    assert site.configure(mail=email(mail)).deliver(event()) == undelivered
    assert site.deliveries("attempts") == [(attempts,)]


def test_one_dead_mailbox_does_not_repeat_the_mail_to_the_others(site, mail):
    mail.recipients = {"gone@example.com": ["550 no such user"]}
    site.configure(mail=email(mail, to=["gone@example.com", "oncall@example.com"]))
    assert site.deliver(event()) == 0
    assert site.deliveries("status, error") == [("delivered", "gone@example.com refused with SMTP 550 no such user")]
    assert len(mail.messages) == 1


def recipients(mail):
    return sorted(
        (to, message["Subject"][-5:])
        for sent, message in zip(mail.raw, mail.messages, strict=True)
        for to in sent.rcpt_tos
    )


def test_a_full_mailbox_waits_alone_and_everyone_gets_each_page_once(site, mail):
    mail.recipients = {"full@example.com": ["452 over quota"] * 8}
    site.configure(mail=email(mail, to=["Full <full@example.com>", "oncall@example.com"]))
    assert (site.deliver(event()), site.deliver(event(incident="i2", value="south"))) == (1, 2)
    assert recipients(mail) == [("oncall@example.com", "north"), ("oncall@example.com", "south")]
    assert site.deliveries("status") == [("pending",)] * 2
    assert site.deliver() == 0
    assert recipients(mail) == [
        (f"{who}@example.com", where) for who in ("full", "oncall") for where in ("north", "south")
    ]


def test_a_page_waits_while_the_server_refuses_everyone(site, mail):
    mail.recipients = {"a@example.com": ["554 relay denied"], "b@example.com": ["554 relay denied"]}
    site.configure(mail=email(mail, to=list(mail.recipients)))
    assert (site.deliver(event()), site.deliver(), len(mail.raw)) == (1, 0, 2)


def test_a_new_recipient_alone_hears_of_what_is_open(site, mail):
    site.configure(mail=email(mail)).deliver(event())
    site.configure(mail=email(mail, to=["oncall@example.com", "new@example.com"])).deliver()
    assert [sent.rcpt_tos for sent in mail.raw] == [["oncall@example.com"], ["new@example.com"]]


@pytest.mark.parametrize("name", ["Monitoring, ML", '"Monitoring, ML"', "Überwachung; ML: (prod)"])
def test_a_name_with_punctuation_is_not_taken_for_an_address(site, mail, name):
    named = {"from": f"{name} <watch@example.com>", "to": f"{name} <oncall@example.com>"}
    assert site.configure(mail=email(mail, **named)).deliver(event()) == 0
    assert (mail.raw[0].mail_from, mail.raw[0].rcpt_tos) == ("watch@example.com", ["oncall@example.com"])
    for header in ("From", "To"):
        assert [address.display_name for address in mail.messages[0][header].addresses] == [name.strip('"')]


@pytest.mark.parametrize("kind", ["webhook", "apprise"])
def test_a_private_authority_is_trusted_beside_the_public_ones(site, start, tmp_path, monkeypatch, kind):
    public, private = trustme.CA(), trustme.CA()
    public.cert_pem.write_to_path(tmp_path / "public.pem")
    private.cert_pem.write_to_path(tmp_path / "private.pem")
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "public.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "private.pem"))
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    channels = {}
    for name, authority in {"public": public, "private": private, "unknown": trustme.CA()}.items():
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        url = f"{'https' if kind == 'webhook' else 'jsons'}://{start(Receiver(context)).address}"
        channels[name] = {"type": kind, "url": url, "retries": 0}
    assert site.configure(**channels).deliver(event()) == 1
    assert site.deliveries("channel, status") == [
        ("private", "delivered"),
        ("public", "delivered"),
        ("unknown", "pending"),
    ]


@pytest.mark.parametrize(
    ("url", "limit"), [(f"discord://{'1' * 24}/{'t' * 64}", 2000), (f"pover://{'u' * 30}@{'t' * 30}", 1024)]
)
def test_apprise_cuts_the_alerts_to_the_limit_and_keeps_the_link(site, monkeypatch, url, limit):
    sent = []
    service = type(apprise.Apprise.instantiate(url))
    monkeypatch.setattr(service, "send", lambda _, body, title="", **__: sent.append(title + body) or True)
    assert site.configure(LINKED, it={"type": "apprise", "url": url}).deliver(event(value="é" * 200, alerts=8)) == 0
    [whole] = sent
    assert len(whole) <= limit and "Recall fell to 0.61" in whole and whole.endswith(REPORT)


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("pagerduty://key@api", "pagerduty"),
        (f"opsgenie://{'a' * 36}", "alertmanager"),
        (f"jira://{'a' * 36}", "alertmanager"),
    ],
)
def test_apprise_is_refused_where_it_could_not_close_an_incident(site, url, cure):
    channel = site.configure(it={"type": "apprise", "url": url}).config.channels["it"]
    assert f'Use type = "{cure}"' in setting_fault(channel)


def test_apprise_closes_the_incident_on_an_on_call_service(site, hook):
    site.configure(it={"type": "apprise", "url": f"goalert://{hook.address}/{uuid4()}"})
    assert site.deliver(event(), event(incident="i2"), event("resolved")) == 0
    told = [(message["dedup"], message.get("action")) for message in hook.messages]
    assert told == [("i1", None), ("i2", None), ("i1", "close")]


def test_a_test_message_through_apprise_is_closed_only_on_an_on_call_service(site, hook, start):
    plain = start(Receiver())
    site.configure(
        on_call={"type": "apprise", "url": f"goalert://{hook.address}/{uuid4()}"},
        plain={"type": "apprise", "url": f"json://{plain.address}"},
    )
    assert send_test(site.config, ["on_call", "plain"]) == {"on_call": None, "plain": None}
    assert [message.get("action") for message in hook.messages] == [None, "close"]
    assert len(plain.messages) == 1


@pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_logs_in_only_to_a_server_that_it_trusts(site, start, tmp_path, monkeypatch, security):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    passwords = []

    def authenticate(server, session, envelope, mechanism, login):
        passwords.append(login.password.decode())
        return AuthResult(success=True)

    tls = {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    server = start(MailServer(authenticator=authenticate, **tls))
    site.configure(mail=email(server, security=security, username="watch", password=SECRET, retries=0))
    assert (site.deliver(event()), passwords) == (1, [])
    assert "certificate" in site.deliveries("error")[0][0]

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert (site.deliver(), passwords, len(server.messages)) == (0, [SECRET], 1)


def test_mail_is_not_sent_in_the_clear_when_starttls_is_missing(site, mail):
    assert site.configure(mail=email(mail, security="starttls")).deliver(event()) == 1
    assert mail.messages == []
    assert "STARTTLS" in site.deliveries("error")[0][0]
