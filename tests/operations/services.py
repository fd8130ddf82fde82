"""The services that channels talk to, on loopback: real ones, and stand-ins that enforce the published contracts."""

import email.policy
import json
import re
import shutil
import socket
import subprocess
import time
from datetime import datetime

import httpx
import pytest
from aiosmtpd.controller import Controller

from benchmarks.receivers import Receiver, Reply


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip(f"{names[0]} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05 if seconds <= 30 else 0.5)
    return found


class PagerDuty(Receiver):
    """Events API v2."""

    def __init__(self):
        super().__init__()
        self.url += "/v2/enqueue"
        self.open = {}
        self.times_paged = 0  # a trigger on an open key notifies nobody; any other may, whatever its severity
        self.changes = []

    def judge(self, request):
        message = request.json
        if request.path == "/v2/change/enqueue":
            if len(message["routing_key"]) != 32 or not 0 < len(message["payload"]["summary"]) <= 1024:
                return Reply(400)
            self.changes.append(message)
            return Reply(202)
        action, key, payload = message.get("event_action"), message.get("dedup_key", ""), message.get("payload", {})
        rules = {
            "POST JSON to /v2/enqueue": (request.method, request.path, request.headers["Content-Type"])
            == ("POST", "/v2/enqueue", "application/json"),
            "at most 512 KB": len(request.body) <= 512_000,
            "routing_key has 32 characters": len(message.get("routing_key", "")) == 32,
            "event_action is known": action in ("trigger", "acknowledge", "resolve"),
            "dedup_key has at most 255 characters": len(key) <= 255,
            "only a trigger may lack dedup_key": action == "trigger" or key,
            "links have href": all(link.get("href") for link in message.get("links", [])),
        }
        if action == "trigger":
            rules["summary has 1 to 1024 characters"] = 0 < len(payload.get("summary", "")) <= 1024
            rules["source is given"] = payload.get("source")
            rules["severity is known"] = payload.get("severity") in ("critical", "error", "warning", "info")
            rules["timestamp has a zone"] = datetime.fromisoformat(payload["timestamp"]).tzinfo
        if broken := [rule for rule, holds in rules.items() if not holds]:
            return Reply(400, json.dumps({"status": "invalid event", "errors": broken}))
        if action == "trigger":
            self.times_paged += (message["routing_key"], key) not in self.open
            self.open[message["routing_key"], key] = payload
        elif action == "resolve":
            self.open.pop((message["routing_key"], key), None)
        return Reply(202, json.dumps({"status": "success", "dedup_key": key}))


class Slack(Receiver):
    """An incoming webhook."""

    def __init__(self):
        super().__init__()
        self.seconds_between = 0.0

    def judge(self, request):
        if self.accepted and request.at - self.accepted[-1].at < self.seconds_between:
            return Reply(429, "rate_limited", {"Retry-After": "1"})
        text = request.json.get("text")
        if request.method != "POST" or request.headers["Content-Type"] != "application/json":
            return Reply(400, "invalid_payload")
        if not text:
            return Reply(400, "no_text")
        return Reply(400, "msg_too_long") if len(text) > 4000 else Reply()

    @property
    def control_sequences(self):
        """What Slack would turn into a mention or a link."""
        return [found for message in self.messages for found in re.findall(r"<[^<>]*>", message["text"])]


class Alertmanager:
    """The real one, which passes what it decides on to `downstream`."""

    def __init__(self, folder, downstream):
        self.downstream = downstream
        self.url = f"http://127.0.0.1:{free_port()}"
        route = {"receiver": "hook", "group_by": ["..."], "group_wait": "10ms", "group_interval": "50ms"}
        settings = {"route": route, "receivers": [{"name": "hook", "webhook_configs": [{"url": downstream.url}]}]}
        (folder / "alertmanager.yml").write_text(json.dumps(settings))
        self._command = [
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={folder / 'alertmanager.yml'}",
            f"--storage.path={folder / 'alertmanager'}",
            f"--web.listen-address={self.url.removeprefix('http://')}",
            "--cluster.listen-address=",
        ]

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        eventually(self._is_ready)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        try:
            return self._get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def _get(self, path):
        return httpx.get(self.url + path, verify=False)  # plain HTTP: skip loading certificates

    @property
    def firing(self):
        return self._get("/api/v2/alerts").json()


class MailServer:
    """aiosmtpd. `recipients` maps an address to the replies that it gets before it is accepted."""

    def __init__(self, **options):
        self.port = free_port()
        self.raw = []
        self.recipients = {}
        self.script = []
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="test", **options)

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.recipients.get(address):
            return self.recipients[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.script:
            return self.script.pop(0)
        self.raw.append(envelope)
        return "250 OK"

    @property
    def messages(self):
        return [email.message_from_bytes(envelope.content, policy=email.policy.default) for envelope in self.raw]
