"""Writes YAML that reads back the same under YAML 1.1 and 1.2."""

import io
import json
import re
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(str, _text)
_Dumper.add_representer(
    float, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", json.dumps(number))
)
# So that text such as 1e3 or 089, which only 1.2 reads as a number, is quoted too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"(?:0o[0-7]+|[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?)$"), list("-+.0123456789")
)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def on_one_line(value: Any, quote: str | None = None) -> str:
    """As it can stand inside brackets. A text takes that `quote`, if it is one."""
    node = _Dumper(io.StringIO(), default_flow_style=True, sort_keys=False).represent_data([value])
    if quote in ("'", '"') and isinstance(value, str):
        node.value[0].style = node.value[0].style or quote
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=2**31))[1:-2]
