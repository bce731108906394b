"""Builds an HTTP provider's request from its templates. A case's text stays text wherever it is put."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from yarl import URL

from promptward.errors import InvalidField, under
from promptward_evals.graders.expectation import as_text, compact_json
from promptward_evals.graders.json_values import parsed
from promptward_evals.promptfoo.templating import Templates

_TAG = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
_ADDRESS = re.compile(
    r"(?P<origin>(?:[a-z]+://)?(?:\{\{.*?\}\}|[^/?])*)(?P<path>(?:\{\{.*?\}\}|[^?])*)(?P<query>.*)", re.I | re.S
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_IN_A_STRING = """dump | replace(r/^"|"$/g, "")"""
_ESCAPES = re.compile(r"""urlencode|dump|replace\([^,]+,\s*["']\\\\""")
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"


class HttpRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    keeps_response: bool = False


def from_raw(raw: str, *, https: bool) -> dict[str, Any]:
    """A request written out in full, as the settings that say the same."""
    head, _, body = raw.replace("\r\n", "\n").strip().partition("\n\n")
    first, *lines = head.split("\n")
    headers = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    host = next((headers.pop(name) for name in list(headers) if name.lower() == "host"), None)
    if not (start := re.fullmatch(r"(\w+) (.+?)( HTTP/[\d.]+)?\s*", first)) or not (host or "://" in start[2]):
        raise InvalidField("should start like `POST /path HTTP/1.1`, with a Host header", ("request",))
    url = start[2] if "://" in start[2].partition("?")[0] else f"http{'s' * https}://{host}{start[2]}"
    return {"method": start[1], "url": url, "headers": headers, "body": body.strip() or None}


def build(settings: Mapping[str, Any], values: Mapping[str, Any], templates: Templates) -> HttpRequest:
    with under("headers"):
        headers = _headers(templates.render_all(settings.get("headers") or {}, values))
    with under("url"):
        url = _url(settings["url"], settings.get("queryParams") or {}, values, templates)
    body = settings.get("body")
    method = templates.render(str(settings.get("method") or ("GET" if body is None else "POST")), values).upper()
    if not method.isalpha():
        raise InvalidField(f"{method!r} is not an HTTP method", ("method",))
    if method == "GET" or (body is None and isinstance(values["prompt"], str)):
        return HttpRequest(method, url, headers, None)
    kind = next((value.lower() for name, value in headers.items() if name.lower() == "content-type"), None)
    if kind is None:
        kind = headers["Content-Type"] = _FORM if isinstance(body, str) and body.lstrip()[:1] not in "{[" else _JSON
    with under("body"):
        return HttpRequest(method, url, headers, _body(body, kind, values, templates, "request" not in settings))


def _headers(rendered: Any) -> dict[str, str]:
    if not isinstance(rendered, dict):
        raise InvalidField("should be a mapping of names to values")
    ours = ("content-length", "accept-encoding")
    headers = {name: as_text(value).strip() for name, value in rendered.items() if name.lower() not in ours}
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isprintable()):
            raise InvalidField("holds a line break, or another character that no header can carry", (name,))
    return headers


def _escaping(template: str, filters: str) -> str:
    """The template with these filters on each value, unless its author has escaped that already."""
    return _TAG.sub(lambda tag: tag[0] if _ESCAPES.search(tag[1]) else _wrapped(tag[1], filters), template)


def _wrapped(expression: str, filters: str) -> str:
    return f'{{{{ ({expression}) | default("", false) | string | {filters} }}}}'


def _url(template: str, query: Any, values: Mapping[str, Any], templates: Templates) -> str:
    parts = _ADDRESS.fullmatch(template)
    assert parts
    path = _escaping(parts["path"], 'urlencode | replace("%2F", "/")')
    rendered = templates.render(parts["origin"] + path + _escaping(parts["query"], "urlencode"), values)
    try:
        url = URL(rendered.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.raw_host or not isinstance(query, dict):
        raise InvalidField("should look like https://host/path, with any `queryParams` as a mapping")
    return str(url.extend_query({name: as_text(each) for name, each in templates.render_all(query, values).items()}))


def _body(body: Any, kind: str, values: Mapping[str, Any], templates: Templates, inline: bool) -> str:
    if "json" not in kind:
        if not isinstance(body, str):
            raise InvalidField("should be text, as the content type is not JSON")
        return templates.render(_escaping(body, "urlencode") if _FORM in kind else body, values)
    structure = parsed(body) if isinstance(body, str) else body
    if not isinstance(values["prompt"], str):
        # `transformRequest` gave the body's own fields.
        return compact_json(structure | values["prompt"] if isinstance(structure, dict) else values["prompt"])
    if not isinstance(structure, Exception):
        rendered = templates.render_all(structure, values)
        return compact_json(_inlined(rendered) if inline else rendered)
    # Only a tag between quotes is within a JSON string.
    pieces = re.split(r'("(?:\{\{.*?\}\}|\\.|[^"\\])*")|(\{%.*?%\}|\{\{.*?\}\})', body, flags=re.DOTALL)
    escaped = (_escaping(each, _IN_A_STRING) if each.startswith('"') else each for each in filter(None, pieces))
    text = templates.render("".join(escaped), values)
    if text.lstrip()[:1] in ("{", "[") and isinstance(error := parsed(text), Exception):
        raise InvalidField(f"is not valid JSON once rendered: {error}")
    return text


def _inlined(data: Any) -> Any:
    """Text that spells a JSON object or list becomes one, which is how a chat prompt reaches `messages`."""
    if isinstance(data, dict):
        return {key: _inlined(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(_inlined, data))
    value = parsed(data) if isinstance(data, str) and data.lstrip()[:1] in ("{", "[") else None
    return value if isinstance(value, dict | list) else data
