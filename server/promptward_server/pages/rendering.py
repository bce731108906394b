"""The templates, which escape every value, and what they may call."""

import hashlib
import json
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from promptward.content.suite_changes import describe_assertion
from promptward.gate.verdict import percent, points
from promptward.results.runs import Subject
from promptward.terminal import command, count, dollars, milliseconds, printable, shortened

STATIC = Path(__file__).with_name("static")


def url(*parts: object, **query: object) -> str:
    """A name goes last in a path, because it may hold slashes."""
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")}, errors="replace")
    return "/" + "/".join(quote(str(part), errors="replace") for part in parts) + f"?{given}" * bool(given)


@cache
def _static(name: str) -> str:
    """The address changes with the file, so that browsers can keep it for good."""
    return url("static", name, v=hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:12])


def _text(value: Any) -> str:
    """Control characters are spelt out, since they could hide or reorder what a reviewer reads."""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=vars)
    return printable(text.replace("\r\n", "\n"))


def _column(subject: Subject) -> str:
    """A config's columns are numbered, as their labels may differ only past where they are cut."""
    if subject.label:
        return _text(f"#{subject.side} {subject.label}" if subject.side.isdecimal() else subject.label)
    return subject.title if subject.version else f"draft {subject.digest[:6]}"


def _when(moment: datetime) -> Markup:
    moment = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{} UTC</time>').format(moment.isoformat(timespec="seconds"), f"{moment:%F %R}")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(STATIC.with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"url": url, "static": _static, "command": command, "count": count}
    environment.filters |= {each.__name__: each for each in (percent, points, milliseconds, shortened)}
    environment.filters["dollars"] = lambda cost: dollars(float(f"{cost:.3g}") if cost and cost < 1 else cost)
    environment.filters |= {"text": _text, "when": _when, "assertion": describe_assertion, "number": "{:,}".format}
    environment.filters["column"] = _column
    environment.filters["shortest_first"] = lambda texts: sorted(texts, key=len)
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False, default=vars)
    return environment


def html(template: str, **values: Any) -> bytes:
    """Models sometimes write half a character, which UTF-8 cannot hold."""
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")
