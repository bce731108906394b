"""What changed between two versions of a prompt, tool or fragment."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Difference:
    """`before` or `after` is None where the part was added or removed. `lines` is a unified diff of long text."""

    part: str
    before: Any
    after: Any
    lines: tuple[str, ...]


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    old, new = _parts(before), _parts(after)
    if sorted(before_order := _tool_order(before)) == sorted(after_order := _tool_order(after)):
        old["tool order"], new["tool order"] = before_order, after_order
    return [
        Difference(part, old.get(part), new.get(part), _lines(part, old.get(part), new.get(part)))
        for part in {**old, **new}
        # Compared as text, because the order of a schema's keys is part of it.
        if json.dumps(old.get(part)) != json.dumps(new.get(part))
    ]


def _tool_order(body: Mapping[str, Any]) -> list[str]:
    return [tool["name"] for tool in body.get("tools", ())]


def _parts(body: Mapping[str, Any]) -> dict[str, Any]:
    parts = {key: value for key, value in body.items() if key not in ("params", "tools")}
    parts |= {f"params.{key}": value for key, value in body.get("params", {}).items()}
    for tool in body.get("tools", ()):
        parts |= {f"tools.{tool['name']}.{key}": value for key, value in tool.items() if key != "name"}
    return parts


def message_lines(message: Mapping[str, Any]) -> list[str]:
    if "placeholder" in message:
        return [f"[placeholder: {message['placeholder']}]"]
    content = message.get("content")
    rest = {key: value for key, value in message.items() if key != "role" and value is not content}
    heading = f"[{message['role']}]" + (f" {json.dumps(rest, ensure_ascii=False)}" if rest else "")
    return [heading, *(text_lines(content) if content is not None else ())]


def text_lines(value: Any) -> list[str]:
    return (value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)).split("\n")


def part_lines(part: str, value: Any) -> list[str]:
    if value is None:
        return []
    return [line for message in value for line in message_lines(message)] if part == "messages" else text_lines(value)


def body_text(body: Mapping[str, Any]) -> str:
    return "\n".join(line for part, value in _parts(body).items() for line in (part, *part_lines(part, value)))


def _lines(part: str, before: Any, after: Any) -> tuple[str, ...]:
    if part in ("model", "tool order") or part.startswith("params.") or part.endswith("strict"):
        return ()
    return tuple(difflib.unified_diff(part_lines(part, before), part_lines(part, after), lineterm=""))[2:]


def difference_text(change: Difference) -> str:
    if change.lines:
        return "\n".join(["", f"{change.part}:", *change.lines])
    before, after = ("(not set)" if each is None else json.dumps(each) for each in (change.before, change.after))
    return f"\n{change.part}: {before} -> {after}"
