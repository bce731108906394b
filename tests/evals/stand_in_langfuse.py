"""The routes of Langfuse that an import reads. test_moving_in_peers.py checks that its real SDK accepts them."""

import json
import math
import re
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PUBLIC, SECRET = "pk-lf-tests", "sk-lf-planted-0123456789abcdef"
BASIC = b64encode(f"{PUBLIC}:{SECRET}".encode()).decode()
CREATED = "2025-03-04T05:06:07.000Z"
_PROMPTS = "/api/public/v2/prompts"

# Each renders the same here as in the source.
TEXTS = [
    "Hello {{name}}, {{ q }}\n",
    'Reply as {"a": {"b": 1}} or {"a":{{q}}} or {}',
    "100{% of it, {#hash} and {# not a comment #} {{q}} {",
    'Doubled {{"a": 1}} and {{ two words }} {{}}',
    "open {{ then {{q}} and an end {{",
    "Windows\r\n{{\tq\n}}\r\n\n  {{-q-}}  😀",
]
VALUES = {"name": "Ada {{q}}", "q": "<why> & {% how %}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append(self.path)
        status, headers, body = self.server.interrupt(self.path) or self._answer(url.path, dict(parse_qsl(url.query)))
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def _answer(self, path, query):
        if self.headers["authorization"] != f"Basic {BASIC}":
            return 401, {}, {"message": f"Invalid credentials: {self.headers['authorization']}"}
        try:
            if path == _PROMPTS:
                return 200, {}, self.server.page(int(query.get("page", 1)), min(int(query.get("limit", 50)), 100))
            name = unquote(path.removeprefix(f"{_PROMPTS}/"))
            return 200, {}, self.server.flattened(self.server.prompts[name][int(query["version"])])
        except KeyError:
            return 404, {}, {"message": "Prompt not found", "error": "LangfuseNotFoundError"}

    def log_message(self, *_):
        pass


class StandInLangfuse(ThreadingHTTPServer):
    """`interrupt` takes a request's path, and may return a status, headers and a body to answer with instead."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.prompts, self.requests = f"http://127.0.0.1:{self.server_port}", {}, []
        self.interrupt = lambda path: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, prompt, labels=(), version=None, **fields):
        versions = self.prompts.setdefault(name, {})
        version = version or max(versions, default=0) + 1
        kind = "text" if isinstance(prompt, str) else "chat"
        versions[version] = {"name": name, "version": version, "type": kind, "prompt": prompt, "config": {}}
        versions[version] |= {"labels": [], "tags": [], "createdAt": CREATED, "createdBy": "API", **fields}
        for label in (*labels, "latest"):
            self.label(name, label, version)

    def label(self, name, label, version):
        for number, each in self.prompts[name].items():
            each["labels"] = [other for other in each["labels"] if other != label] + [label] * (number == version)

    def page(self, page, limit):
        listed = [
            {"name": name, "type": versions[max(versions)]["type"], "versions": sorted(versions, reverse=True)}
            | {"labels": [], "tags": [], "lastUpdatedAt": CREATED, "lastConfig": {}}
            for name, versions in self.prompts.items()
        ]
        meta = {"page": page, "limit": limit, "totalItems": len(listed), "totalPages": math.ceil(len(listed) / limit)}
        return {"data": listed[(page - 1) * limit : page * limit], "meta": meta}

    def flattened(self, version):
        tag = re.compile(r"@@@langfusePrompt:name=(.*?)\|version=(\d+)@@@")
        if version["type"] == "chat" or not tag.search(version["prompt"]):
            return version
        text = tag.sub(lambda found: self.prompts[found[1]][int(found[2])]["prompt"], version["prompt"])
        return version | {"prompt": text, "resolutionGraph": {"root": {"name": version["name"]}}}


@contextmanager
def standing_in(monkeypatch):
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", PUBLIC)
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", SECRET)
    with StandInLangfuse() as server:
        yield server
        server.shutdown()
