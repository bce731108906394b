"""For the client's tests: a proxy in front of a real server, which can be told to misbehave."""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from promptward import NotFound
from promptward.content.draft import Draft
from promptward.content.names import Kind


def stage(registry, name="support", versions=3):
    for number in range(1, versions + 1):
        registry.push([Draft(Kind.PROMPT, name, {"template": f"text {number} {{{{ q }}}}"})])
    registry.set_label(name, "staging", 1)


def version(client, name="support"):
    """None if the label is not found."""
    with suppress(NotFound):
        return client.get(name, label="staging").version


def client_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("promptward-")}


class Call(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        with suppress(OSError, HTTPException):
            (self.server.on_moves if self.path.startswith("/v1/moves") else self.server.on_fetch)(self)

    def upstream(self, path=None):
        with closing(HTTPConnection(self.server.target.removeprefix("http://"))) as connection:
            connection.request("GET", path or self.path, headers={"authorization": self.headers["authorization"]})
            response = connection.getresponse()
            return response.status, response.read(), dict(response.headers)

    def reply(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in (dict(headers) | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def forward(call):
    call.reply(*call.upstream())


def cut(call):
    """The connection closes without a word."""


def hang(call):
    call.server.ended.wait()


def dripping(start):
    def drip(call):
        call.wfile.write(start)
        while not call.server.ended.wait(0.02):
            call.wfile.write(b" ")

    return drip


def answering(*answer):
    return lambda call: call.reply(*answer)


def altering(old, new):
    def alter(call):
        status, body, headers = call.upstream()
        call.reply(status, body.replace(old, new), headers)

    return alter


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, target, tls=None):
        super().__init__(("127.0.0.1", 0), Call)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url, self.target = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}", target
        self.paths, self.ended = [], threading.Event()
        self.behave(forward)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def behave(self, behaviour):
        self.on_fetch = self.on_moves = behaviour

    def count(self, route):
        return sum(path.startswith(f"/v1/{route}") for path in self.paths)

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()
