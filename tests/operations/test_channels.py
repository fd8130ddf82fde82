"""Each channel against its service."""

import hashlib
import hmac
import html
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from benchmarks.receivers import Reply
from recallwatch.channels import slack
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
    title, alert, _footer = html.unescape(chat.messages[0]["text"]).splitlines()
    assert title.endswith(shown) and alert.endswith(shown)

    [message] = mail.messages
    assert (mail.raw[0].rcpt_tos, message["Bcc"]) == (["oncall@example.com"], None)
    assert len(message["Subject"].splitlines()) == 1 and "<!channel>" in message["Subject"]
    assert message.get_content_type() == "text/plain" and shown in message.get_content()

    for text in (hook.messages[0]["title"], hook.messages[0]["message"]):
        assert not any(mention in text for mention in ("<!channel>", "<@U1>", "@everyone"))
        assert shown in text.replace("\u200b", "")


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
