"""A real HTTP server that speaks chat completions, or whatever it is given. Only the model behind it is made up."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


@dataclass
class Stream:
    """Each chunk is sent as it is, and a number is a pause in seconds. None drops the connection."""

    chunks: list


def error(status, message="it broke", **details):
    return Raw(status, {"error": {"message": message, **details}})


def completion(text, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return Raw(200, {"id": "c", "model": "fake-2027", "choices": [choice], "usage": usage})


@dataclass
class Call:
    body: dict
    headers: dict
    path: str

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def case(self):
        return self.body["messages"][-1]["content"]


def follows_instructions(call):
    """Wrong on the cases that the system message names, and right on the rest."""
    return "wrong" if call.case in call.system.split() else "right"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        data = self.rfile.read(length := int(self.headers["content-length"]))
        if len(data) < length:
            raise ConnectionError
        body = data.decode() if "form" in self.headers.get("content-type", "") else json.loads(data)
        call = Call(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        self.server.calls.append(call)
        reply = self.server.answer(call)
        if reply is None:
            raise ConnectionError
        if isinstance(reply, Stream):
            return self._stream(reply.chunks)
        reply = reply if isinstance(reply, Raw) else completion(reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", "content-length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.wfile.write(body)

    def _stream(self, chunks):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in [*filter(lambda each: each != b"", chunks), b""]:
            if chunk is None:
                raise ConnectionError
            if isinstance(chunk, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            else:
                time.sleep(chunk)

    def do_CONNECT(self):
        self.server.tunnels.append(str(self.headers))
        self.send_error(407)

    def log_message(self, *_):
        pass


class FakeModel(ThreadingHTTPServer):
    """`answer` takes a Call, and returns text, a Raw response, a Stream, or None to drop the connection."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls, self.tunnels = [], []
        self.answer = follows_instructions
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self):
        self.released.wait(60)

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()
