"""Keeps a file that is out of date from quietly undoing what someone saved in the web pages."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from promptward.content.draft import Content
from promptward.errors import Refused
from promptward.store.json_numbers import NumbersIn
from promptward.store.operation import Session
from promptward.store.tables import contents, versions
from promptward.terminal import command, local_time, one_line, printable, shortened
lazy from promptward.content.diff import body_text, difference_text, differences
lazy from promptward.content.words import lacks_edit

_EDITS_LOOKED_AT, _LINES_SHOWN = 20, 30
EDITED_FROM = NumbersIn(versions.c.details)["edited_from"].as_integer()


def edits_lacking(session: Session, content: Content, listed: sa.ColumnElement[bool]) -> list[Any]:
    """The `listed` versions from the pages since the last from a file, newest first, unless `content` builds on them.

    A file does not say where it came from. It builds on the newest if it has what that changed in each forebear.
    """
    query = sa.select(*versions.c["number", "digest", "actor", "at", "message"], EDITED_FROM.label("base"))
    newest = session.connection.execute(query.where(listed).order_by(versions.c.number.desc()).limit(_EDITS_LOOKED_AT))
    edits = list(takewhile(lambda row: row.base is not None, newest.all()))
    if not edits or edits[0].digest == content.digest:
        return []
    own = body_text(content.body)
    edited, *forebears = (body_text(_body(session, content, each)) for each in _line_of(edits))
    return edits if any(lacks_edit(own, each, edited) for each in forebears) else []


def _line_of(edits: list[Any]) -> Iterator[int]:
    """The newest edit, then each version that it descends from. One that was begun in the pages descends from 0."""
    bases, number = {each.number: each.base for each in edits}, edits[0].number
    while number is not None:
        yield number
        number = bases.pop(number, None)


def _body(session: Session, content: Content, number: int) -> dict[str, Any]:
    query = sa.select(contents.c.body).join(versions, versions.c.digest == contents.c.digest)
    own = versions.c.kind == str(content.kind), versions.c.name == content.name, versions.c.number == number
    return session.connection.scalar(query.where(*own)) or {}


def refusal(session: Session, content: Content, edits: list[Any]) -> Refused:
    newest, *_, base = _line_of(edits)
    changes = differences(_body(session, content, base), _body(session, content, newest))
    shown = [shortened(line, 300) for line in "\n".join(map(difference_text, changes)).split("\n")]
    lines = [f"Nothing was pushed. This would supersede {content.name} v{newest}, which was saved in the web pages:"]
    lines += (one_line(f"  v{each.number} by {each.actor} at {local_time(each.at)}  {each.message}") for each in edits)
    lines += ["", f"The file lacks some or all of this{f' change from v{base}' * bool(base)}:", *shown[:_LINES_SHOWN]]
    rest = ("diff", content.name, f"v{base}") if base else ("get", content.name)
    lines += [f"... for the rest: {command(*rest, f'v{newest}')}"] * (len(shown) > _LINES_SHOWN)
    lines += [
        "",
        "To keep both, write it into the file and push again.",
        f"To take v{newest} in place of the file's own edits: {command('pull', content.name, '--force')}",
        "To push all the same, add --supersede.",
    ]
    return Refused(printable("\n".join(line.rstrip() for line in lines)))
