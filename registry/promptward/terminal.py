"""Plain text for a terminal, in which users' and models' words stay words."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

from promptward.content.names import PRODUCTION

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape sequences could otherwise redraw the screen, verdict included."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    marks = sum(unicodedata.category(each) in ("Mn", "Me", "Cf") for each in text)
    return len(text) - marks + sum(unicodedata.east_asian_width(each) in "WF" for each in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[one_line("" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*map(_padded, zip(*cells, strict=True)), strict=True))


def _padded(column: Sequence[str]) -> list[str]:
    widest = max(widths := list(map(_width, column)))
    return [cell + " " * (widest - width) for cell, width in zip(column, widths, strict=True)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def a_few(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def local_time(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def command(*words: object, label: str | None = None) -> str:
    """A `prompts` command that is safe to paste into a shell."""
    option = ("--label", label) if label not in (None, PRODUCTION) else ()
    return shell("prompts", *words, *option)


def shell(*words: object) -> str:
    return shlex.join(map(str, words))


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.7f}".rstrip("0").rstrip(".")


def milliseconds(latency: float | None) -> str:
    return "unknown" if latency is None else f"{latency:,.0f} ms"
