"""The figures of each version and day, for all its calls and for each tag. They are kept up as calls arrive."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from promptward import limits
from promptward.monitoring.figures import Figures
from promptward.store.inserts import put
from promptward.store.operation import Session
from promptward.store.tables import traffic

ALL, OTHER_TAGS = "", "(other)"

_KEY = ("name", "day", "version")
_OF_A_DAY = [traffic.c[column] == sa.bindparam(column) for column in _KEY]
_TAGS = sa.select(traffic.c.tag).where(*_OF_A_DAY)
_FIGURES = sa.select(*traffic.c["tag", "figures"]).where(
    *_OF_A_DAY, traffic.c.tag.in_(sa.bindparam("tags", expanding=True))
)


@dataclass
class _Day:
    """`figures` are whole for all calls. For a tag they hold only what is being added."""

    key: dict[str, Any]
    tags: set[str]
    figures: dict[str, Figures] = field(default_factory=dict)

    def figures_for(self, tag: str) -> Figures:
        if tag not in self.tags:
            tag = tag if len(self.tags) <= limits.TAGS_A_DAY else OTHER_TAGS
            self.tags.add(tag)
        return self.figures.get(tag) or self.figures.setdefault(tag, Figures())


class Traffic:
    """The changes of one transaction."""

    def __init__(self, session: Session) -> None:
        self._connection = session.connection
        self._days: dict[tuple[Any, ...], _Day] = {}

    def figures_of(self, call: Mapping[str, Any]) -> list[Figures]:
        """Each that the call counts in, beginning with that of all calls."""
        day = self._days.get(key := (call["name"], call["at"].date(), call["version"])) or self._open(key)
        return list({id(each): each for each in map(day.figures_for, (ALL, *(call["tags"] or ())))}.values())

    def _open(self, key: tuple[Any, ...]) -> _Day:
        values = dict(zip(_KEY, key, strict=True)) | {"day": key[1].isoformat()}
        self._days[key] = day = _Day(values, {ALL, *self._connection.scalars(_TAGS, values)})
        self._include_stored(day, [ALL])
        return day

    def _include_stored(self, day: _Day, tags: list[str]) -> None:
        for tag, stored in self._connection.execute(_FIGURES, day.key | {"tags": tags}) if tags else ():
            day.figures_for(tag).include(stored)

    def save(self) -> None:
        rows = []
        for day in self._days.values():
            self._include_stored(day, [tag for tag in day.figures if tag != ALL])
            rows += [
                day.key | {"tag": tag, "figures": each.stored()} for tag, each in day.figures.items() if each.calls
            ]
        put(self._connection, traffic, (*_KEY, "tag"), rows)
