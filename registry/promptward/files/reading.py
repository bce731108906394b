"""Reads text, JSON and YAML files within limits."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from promptward import limits
from promptward.errors import InvalidInput
from promptward.files.documents import Document, shown
from promptward.files.yaml_parser import parse_yaml


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limits.FILE_BYTES
            data = b"" if too_large else file.read(None if path.is_file() else limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{shown(path)} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if too_large or len(data) > limits.FILE_BYTES:
        raise InvalidInput(f"{shown(path)} is larger than the limit of {limits.FILE_BYTES // 2**20} MB.")
    return data


def read_text(path: Path) -> str:
    """Line ends become LF, so that a checkout on Windows has the same digests."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidInput(f"{shown(path)} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path, *, lenient: bool = False) -> Document:
    if path.suffix.lower() == ".json":
        return Document(path, parse_json(read_text(path), path))
    return parse_yaml(read_bytes(path), path, lenient=lenient)


def is_too_deep(value: Any, most: int = limits.NESTING) -> bool:
    level = [value]
    for _ in range(most + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return True


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """The YAML parser would do, except that it refuses the escapes in which JSON writes emoji."""
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_finite, parse_float=_finite)
        if not is_too_deep(value):
            return value
    except ValueError as error:
        line = first_line - 1 + getattr(error, "lineno", 1)
        raise InvalidInput(f"{shown(path)}:{line}: not valid JSON: {getattr(error, 'msg', error)}.") from error
    except RecursionError:
        pass
    raise InvalidInput(f"{shown(path)}:{first_line}: nested deeper than the limit of {limits.NESTING}.")


def parse_json_body(body: bytes) -> Any:
    """A request wraps values that may themselves be nested to the limit."""
    try:
        if not is_too_deep(value := json.loads(body, parse_constant=_finite, parse_float=_finite), 2 * limits.NESTING):
            return value
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}.") from error
    except RecursionError:
        pass
    raise InvalidInput(f"The body is nested deeper than the limit of {2 * limits.NESTING}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number
