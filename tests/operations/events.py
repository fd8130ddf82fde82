"""Events and channel settings for tests."""

from recallwatch.incidents.events import Event

SECRET = "MARKERSECRET0123456789abcdefWXYZ"  # as long as a PagerDuty routing key


def event(kind="opened", incident="i1", monitor="fraud", severity="page", value="north", alerts=1):
    alert = {"segment_value": value, "message": f"Recall fell to 0.61 in region {value}", "resolved_on": None}
    summary = f"{monitor}: recall fell in region {value}"
    return Event(kind, f"{incident}-{kind}", incident, monitor, severity, summary, [alert] * alerts)


def kinds(receiver):
    return [message["event"] for message in receiver.messages]


def webhook(receiver, **more):
    return {"type": "webhook", "url": receiver.url} | more


def email(server, **more):
    settings = {"type": "email", "host": "127.0.0.1", "port": server.port, "security": "none"}
    return settings | {"from": "Monitor <watch@example.com>", "to": "oncall@example.com"} | more


def over_http(kind, address):
    """Any channel that speaks HTTP, with the secret wherever that type takes one."""
    url = f"http://{address}/hooks/{SECRET}"
    return {"type": kind} | {
        "webhook": {"url": url, "token": SECRET, "signing_key": SECRET},
        "pagerduty": {"url": url, "routing_key": SECRET},
        "slack": {"url": url},
        "alertmanager": {"url": f"http://user:{SECRET}@{address}"},
        "apprise": {"url": f"json://{address}/hooks/{SECRET}"},
    }[kind]


HTTP_TYPES = ["webhook", "pagerduty", "slack", "alertmanager", "apprise"]
