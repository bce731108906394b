"""A config's prompt as a version's `messages` or `template`. The import checks the result against every case."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptward.errors import InvalidField, InvalidInput
from promptward.files.yaml_parser import parse_yaml
from promptward_evals.promptfoo import nunjucks
from promptward_evals.promptfoo.prompts import structure_of

_ONLY_A_LIST = re.compile(r"\s*\{\{\s*(\w+)\s*\|\s*dump\s*\}\}\s*")
_LOOP = re.compile(r"\{%-?\s*for \w+ in (\w+)\s*-?%\}(.*?)\{%-?\s*endfor\s*-?%\}", re.DOTALL)
_BARE_CONTENT = re.compile(r"""(content"?:\s*)\{\{([^{}"\n]+?)(?:\|\s*dump\s*)?\}\}""")


def structure_for(source: str, *, is_chat: bool) -> Any:
    """`is_chat` says that the rendered text spells messages."""
    structure = structure_of(source)
    if not (is_chat and isinstance(structure, str)):
        return structure
    if whole := _ONLY_A_LIST.fullmatch(structure):
        return [{"placeholder": whole[1]}]
    is_json = structure.lstrip().startswith("[")
    text = _BARE_CONTENT.sub(r'\1"{{\2}}"', _LOOP.sub(lambda loop: _placeholder(loop, is_json), structure))
    try:
        return parse_yaml(text, Path("its messages")).value
    except InvalidInput:
        raise InvalidField("its tags decide which messages there are. Use a placeholder for those.") from None


def _placeholder(loop: re.Match[str], is_json: bool) -> str:
    """For a loop that writes each item as a message, unchanged."""
    body = loop[2].strip()
    if not re.match(r"""(- |,?\s*\{\s*")role\b""", body) or re.search(r"\|\s*(?!dump)\w|\bif (?!not loop)", body):
        return loop[0]
    entry = json.dumps({"placeholder": loop[1]})
    return f"{',' * body.startswith(',')}{entry}{',' * body.endswith(',')}" if is_json else f"\n- {entry}\n"


def text_keys(structure: Any, values: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`values` are each case's vars."""
    kinds = {name: {type(each.get(name)) for each in values} for name in values[0]}
    types = {name: kind.pop() for name, kind in kinds.items() if len(kind) == 1}
    if isinstance(structure, list) and all(type(m) is dict and m.keys() & {"role", "placeholder"} for m in structure):
        return {"messages": [_message(each, types) for each in structure]}
    text = structure if isinstance(structure, str) else json.dumps(structure, indent=2, ensure_ascii=False)
    return {"template": nunjucks.to_jinja(text, types)}


def _message(message: dict[str, Any], types: Mapping[str, type]) -> dict[str, Any]:
    if isinstance(content := message.get("content"), list):
        raise InvalidField("a version's messages hold text, not lists of parts")
    return message | ({"content": nunjucks.to_jinja(content, types)} if isinstance(content, str) else {})
