"""A loopback HTTP server that stands in for a channel's service, for the fault trial and the tests."""

import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body, parse_constant=_refuse)


def _refuse(constant):
    raise ValueError(f"{constant} is not JSON")


@dataclass
class Reply:
    status: int | None = 200  # None hangs up without an answer
    text: str = "ok"
    headers: dict[str, str] = field(default_factory=dict)


class Receiver:
    """Takes anything. Replies put in `script` are given first, one per request, and `always` after those."""

    def __init__(self, tls=None):
        self.requests: list[Request] = []
        self.accepted: list[Request] = []
        self.script: list[Reply] = []
        self.always: Reply | None = None
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def handle_request(self):
                length = int(self.headers.get("Content-Length", 0))
                request = Request(self.command, self.path, self.headers, self.rfile.read(length), time.monotonic())
                if len(request.body) < length:  # the sender was killed
                    return
                reply = receiver.receive(request)
                if reply.status is not None:
                    content = reply.text.encode()
                    self.send_response(reply.status)
                    for name, value in (reply.headers | {"Content-Length": str(len(content))}).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = handle_request

            def handle(self):
                try:
                    super().handle()
                except ConnectionError:
                    self.close_connection = True

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def receive(self, request):
        self.requests.append(request)
        if self.script:
            return self.script.pop(0)
        reply = self.always or self.judge(request)
        if reply.status is not None and reply.status < 300:
            self.accepted.append(request)
        return reply

    def judge(self, request):
        return Reply()

    @property
    def messages(self):
        return [request.json for request in self.accepted]
