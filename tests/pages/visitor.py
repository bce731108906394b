"""A browser without a script, for the tests that need no real one."""

import html
import re
from html.parser import HTMLParser

import httpx

from tests.project import wait_until


class _Forms(HTMLParser):
    """The action and the fields of each form that is posted, as a browser would send them."""

    def __init__(self, text):
        super().__init__()
        self.forms, self._fields, self._open = [], [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._fields = []
            self.forms += [(given["action"], self._fields)] if given.get("method") == "post" else []
        elif tag == "input" and "name" in given and (given.get("type") != "checkbox" or "checked" in given):
            self._fields.append([given["name"], given.get("value", "")])
        elif tag in ("textarea", "select"):
            self._fields.append([given["name"], None])
            self._open = tag
        elif tag == "option" and (self._fields[-1][1] is None or "selected" in given):
            self._fields[-1][1], self._open = given.get("value"), None if "value" in given else tag

    def handle_data(self, data):
        if self._open in ("textarea", "option"):
            self._fields[-1][1], self._open = data.removeprefix("\n"), None


class Visitor:
    def __init__(self, url, token=None):
        self.client = httpx.Client(base_url=url, verify=False, trust_env=False, follow_redirects=True, timeout=30)
        if token:
            self.post("/sign-in", token=token)

    def _got(self, response, status):
        assert response.status_code == status, self.words(response.text)
        self.page, self.path = response.text, response.url.raw_path.decode()
        return self.words(response.text)

    @staticmethod
    def words(page):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.replace("</t", " </t"))).split())

    def get(self, path, status=200):
        return self._got(self.client.get(path, headers={"accept": "text/html"}), status)

    def post(self, path, status=200, headers=None, **fields):
        return self._got(self.client.post(path, data=fields, headers=headers), status)

    def form(self, action):
        """Of the page that was last shown."""
        path, pairs = next(each for each in _Forms(self.page).forms if action in each[0])
        return path, {name: [value or "" for other, value in pairs if other == name] for name, _ in pairs}

    def submit(self, action, status=200, **changes):
        path, fields = self.form(action)
        lists = {name: each if isinstance(each, list) else [each] for name, each in (fields | changes).items()}
        sent = {name: [value.replace("\n", "\r\n") for value in each] for name, each in lists.items()}
        return self.post(path, status, **sent)

    def until_the_run(self):
        wait_until(lambda: self.get(self.path) and "data-poll" not in self.page)
        return self.words(self.page)
