"""A config's prompts: where each comes from, and the text that it gives for a case."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from promptward.content.templates import has_tags
from promptward.errors import InvalidField, InvalidInput
from promptward.files.documents import Document
from promptward.files.reading import read_text
from promptward.files.yaml_parser import parse_yaml
from promptward_evals.graders.expectation import compact_json
from promptward_evals.graders.json_values import parsed
from promptward_evals.promptfoo import nunjucks
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.places import Place
from promptward_evals.scripts.script import FILE, Script, names_a_script, script_of
from promptward_evals.suites.sources import matching
lazy from promptward_evals.suites.tables import read_separated

_TEXT, _DATA = (".txt", ".md", ".j2", ".njk", ".jinja"), (".json", ".jsonl", ".yaml", ".yml", ".csv")
_PROGRAMS = (".sh", ".bash", ".rb", ".pl", ".exe", ".bat", ".cmd", ".ps1")
_PATH = re.compile(rf"[^\n{{}}]*({'|'.join(map(re.escape, _TEXT + _DATA + _PROGRAMS))}|\.(py|[cm]?[jt]s)(:\w+)?)", re.I)


@dataclass(frozen=True)
class ConfigPrompt:
    """With a `script` or a `command`, `raw` is only its source, and each case's template comes from running it."""

    place: Place
    raw: str
    label: str
    id: str | None = None
    config: dict[str, Any] = field(default_factory=dict)
    file: str | None = None
    script: Script | None = None
    command: list[str] | None = None

    @property
    def is_computed(self) -> bool:
        return bool(self.script or self.command)

    @cached_property
    def printed(self) -> frozenset[str]:
        """The variables that it uses with no guard."""
        return frozenset().union(*(each.printed for each in self.templates))

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(each.variables for each in self.templates))

    @cached_property
    def templates(self) -> list[nunjucks.Template]:
        with self.place.locating():
            return [] if self.is_computed else list(map(nunjucks.parse, _strings_in(structure_of(self.raw))))


def structure_of(raw: str) -> Any:
    """A prompt that is JSON has each of its strings rendered apart, so that quotes in a var are safe."""
    value = parsed(raw) if raw.lstrip()[:1] in ("[", "{") else raw
    return raw if isinstance(value, Exception) else value


def _strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _strings_in(item)


def read_prompts(config: Config) -> list[ConfigPrompt]:
    place, written, folder = config.place / "prompts", config.top.get("prompts"), config.folder
    if config.settings.prompts:
        written, folder = list(config.settings.prompts), Path()
    entries = place.entries(written)
    if isinstance(written, dict):
        entries = [(place / raw, {"raw": raw, "label": label}) for raw, label in written.items()]
    prompts = [prompt for place, entry in entries for prompt in _expanded(config, place, entry, folder)]
    if not prompts:
        raise place.error("holds no prompt")
    for prompt in prompts:
        _ = prompt.templates
        config.templates.warn_of_unset(prompt.raw * (not prompt.is_computed), prompt.place)
    return prompts


def _expanded(config: Config, place: Place, entry: Any, folder: Path) -> Iterator[ConfigPrompt]:
    keys = {"raw": entry} if isinstance(entry, str) else place.mapping(entry)
    if not isinstance(raw := keys.get("raw") or keys.get("id"), str):
        raise place.error("should be text or a file, or have `raw` or `id`. Put chat messages in a .json file.")
    config.warnings.known_keys(place, keys, ("raw", "id", "label", "config", "display"))
    settings = config.with_files(place / "config", (place / "config").mapping(keys.get("config")))
    label = str(keys.get("label", keys.get("display", "")))
    prompt = ConfigPrompt(place, raw, label, keys.get("id"), config.templates.with_env(settings, place / "config"))
    if raw.startswith("exec:"):
        yield replace(prompt, label=label or raw, command=place.command(raw.removeprefix("exec:")))
    elif re.match(r"(langfuse|portkey|helicone)://", raw):
        raise place.error(f"prompts from {raw.partition(':')[0]} are not supported.")
    elif not _is_path(raw, folder):
        yield replace(prompt, label=label or raw)
    else:
        pattern = config.templates.with_env(raw, place).removeprefix(FILE)
        function = script_of(FILE + pattern, (), None).function
        with place.locating():
            names = matching(pattern.removesuffix(f":{function}"), folder)
            for name in names:
                own = f"{label}: {name}" if label and len(names) > 1 else label
                path = folder / name
                try:
                    yield from _in_file(config, replace(prompt, label=own, file=name), path, function)
                except InvalidInput as error:
                    raise InvalidField(str(error)) from error


def _is_path(raw: str, folder: Path) -> bool:
    """`Write to example.com` and `Explain Node.js` are prompts."""
    if raw.startswith(FILE) or not _PATH.fullmatch(raw):
        return raw.startswith(FILE)
    return len(raw) < 1000 and (" " not in raw or (folder / raw.partition(":")[0]).is_file())


def _in_file(config: Config, prompt: ConfigPrompt, path: Path, function: str | None) -> Iterator[ConfigPrompt]:
    suffix, name, label = path.suffix.lower(), prompt.file, prompt.label
    config.inputs.append(path)
    if suffix in _PROGRAMS or (suffix == ".py" and not function):
        command = [config.python] * (suffix == ".py") + [str(path.absolute())]
        yield replace(
            prompt, raw=read_text(path) if suffix == ".py" else f"{name}", label=label or f"{name}", command=command
        )
        return
    text = read_text(path)
    if names_a_script(reference := FILE + ":".join(filter(None, (str(path.absolute()), function)))):
        label = label or ":".join(filter(None, (name, function)))
        yield replace(prompt, raw=text, label=label, script=script_of(reference, ("context",), None))
        return
    if not (parts := list(_parts(config, text, path))):
        raise InvalidInput(f"{name} holds no prompt.")
    for line, raw, own_label in parts:
        # So that an error in the template names its line in the file.
        holder = {"text": raw}
        place = Place(Document(path, holder, {id(holder): {"text": line}}, {(id(holder), "text"): line - 1}), ("text",))
        if suffix == ".txt" or (len(parts) > 1 and not own_label):
            own_label = f"{label}: {name}: {raw}" if label else f"{name}: {raw}"
        yield replace(prompt, place=place, raw=raw, label=own_label or label or f"{name}: {raw}")


def _parts(config: Config, text: str, path: Path) -> Iterator[tuple[int, str, str | None]]:
    """Each prompt of a file, with its line and any label of its own."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        separator, line = re.escape(config.env.get("PROMPTFOO_PROMPT_SEPARATOR") or "---"), 1
        for part in re.split(rf"(?m)^[^\S\n]*{separator}[^\S\n]*$", text):
            if part.strip():
                yield line + part.count("\n", 0, len(part) - len(part.lstrip())), part.strip(), None
            line += part.count("\n")
    elif suffix == ".jsonl":
        yield from ((number, line, None) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    elif suffix == ".csv":
        yield from _rows(path, text)
    elif suffix in _DATA:
        yield 1, _as_json(config, text, path), None
    elif text.strip():
        yield 1, text, None


def _rows(path: Path, text: str) -> Iterator[tuple[int, str, str | None]]:
    if not re.search(r"(?im)(^|[,;\t|])\W*prompt\W*([,;\t|]|$)", text):
        if "," in text:
            raise InvalidInput(f"{path.name} needs a column called prompt.")
        yield from ((number, line.strip(), None) for number, line in enumerate(text.split("\n"), 1) if line.strip())
        return
    (_, header), *rows = read_separated(path, naming="prompt")
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InvalidInput(
                f"{path.name}:{line}: a cell is under no column name. Quote a prompt that holds a comma."
            )
        row: Mapping[str, str] = {name.lower(): cell.strip() for name, cell in zip(header, cells, strict=False)}
        if row.get("prompt"):
            yield line, row["prompt"], row.get("label") or None


def _as_json(config: Config, text: str, path: Path) -> str:
    """A file that parses only once it is rendered, such as messages made in a loop, stays text."""
    may_parse_later = has_tags(text) and text.lstrip().startswith(("[", "{", "- role:"))
    if path.suffix.lower() == ".json":
        if not isinstance(value := parsed(text), Exception):
            return compact_json(config.with_files(Place(Document(path, value)), value))
        if not may_parse_later:
            raise InvalidInput(f"{path.name} is not valid JSON: {value}.")
        return text
    try:
        document = parse_yaml(text, path, lenient=True)
    except InvalidInput:
        if may_parse_later:
            return text
        raise
    config.warnings.add_doubts(document)
    value = config.with_files(Place(document), document.value)
    return value if isinstance(value, str) else compact_json(value)


def messages_in(text: str) -> list[dict[str, Any]]:
    """What a chat model gets: the messages that the text spells in JSON or YAML, or else the text from the user."""
    start = text.lstrip()[:2000]
    value = None
    if start.startswith("- role:"):
        try:
            value = parse_yaml(text, Path("the rendered prompt")).value
        except InvalidInput as error:
            raise InvalidField(f"{error} In a .json prompt, values cannot break the messages.") from error
    elif start[:1] in ("[", "{"):
        value = parsed(text)
        if isinstance(value, Exception) and re.match(r'\[\s*\{\s*"(role|content)"', start):
            raise InvalidField(f"the rendered messages are not valid JSON: {value}. Use `| dump` on each value.")
        if isinstance(value, dict) and value.keys() & {"messages", "contents"}:
            raise InvalidField(f"a prompt with the keys {json.dumps(list(value))} is not supported. Write a list.")
    if isinstance(value, list) and any(isinstance(each, dict) and "role" in each for each in value):
        if not all(isinstance(each, dict) and ("role" in each or "type" in each) for each in value):
            raise InvalidField("every message needs a role")
        return value
    return [{"role": "user", "content": text}]
