"""A promptfoo config file: its top level, its environment, and the files and scripts that it refers to."""

import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptward.errors import InvalidField, InvalidInput, NotFound, did_you_mean
from promptward.files import YAML_SUFFIXES
from promptward.files.documents import Document, shown
from promptward.files.reading import read_document
from promptward_evals.environment import load_env_files
from promptward_evals.promptfoo.places import Place, Warnings
from promptward_evals.promptfoo.pointers import resolve_pointers
from promptward_evals.promptfoo.secrets import ConfigSecrets
from promptward_evals.promptfoo.settings import ConfigSettings, Filters
from promptward_evals.promptfoo.templating import Templates
from promptward_evals.scripts.runtime import Runtime
from promptward_evals.scripts.script import FILE, Script, ScriptBroke, ScriptRaised, names_a_script
from promptward_evals.suites.references import References, is_reference

_KEYS = (
    *("description", "tags", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "outputPath"),
    *("env", "evaluateOptions", "commandLineOptions", "metadata", "sharing", "writeLatestResults"),
)
_UNSUPPORTED = ("extensions", "nunjucksFilters", "derivedMetrics", "redteam", "tracing")
_UNSUPPORTED_SWITCHES = ("DISABLE_TEMPLATING", "DISABLE_JSON_AUTOESCAPE", "DISABLE_REF_PARSER")
_ONLY_FOR_SHOW = ("showProgressBar", "progressBar", "table", "tableCellMaxLength", "verbose", "share", "write")
_NUMBERS = {"maxConcurrency": ("concurrency", 1), "repeat": ("repeat", 1), "delay": ("delay", 0)}
_FILTERS = {"filterPattern": "pattern", "filterPrompts": "prompts", "filterProviders": "providers"}
_FILTERS |= {"filterTargets": "providers", "filterRange": "range"}
_COUNTS = {"filterFirstN": "first", "filterSample": "sample", "filterSampleSeed": "seed"}


def find_config() -> Path:
    names = (Path(f"promptfooconfig{suffix}") for suffix in (*YAML_SUFFIXES, ".js", ".cjs", ".mjs", ".ts"))
    if found := next(filter(Path.is_file, names), None):
        return found
    raise NotFound("Name a prompt to evaluate, or a promptfoo config with -c. There is no promptfooconfig.yaml here.")


class Config:
    """`settings` are the caller's, over the config's own."""

    def __init__(self, path: Path, settings: ConfigSettings) -> None:
        if path.suffix.lower() not in YAML_SUFFIXES:
            raise InvalidInput(f"{shown(path)}: only configs in YAML or JSON are supported.")
        self.path, self.folder, self.warnings = path, path.parent, Warnings()
        self.inputs: list[Path] = []
        self.place = self.adopt(read_document(path, lenient=True))
        self.top = self.place.mapping(self.place.document.value)
        self._check_keys()
        self.secrets, self.files = ConfigSecrets(), References(self.folder)
        self._load_environment()
        self.settings = settings.over(self._options("commandLineOptions")).over(self._options("evaluateOptions"))
        outputs = self.templates.with_env(self.top.get("outputPath"), self.place / "outputPath")
        own = ConfigSettings(outputs=(self.place / "outputPath").texts(outputs))
        self.settings = self.settings.over(replace(own, description=str(self.top.get("description", ""))))
        # promptfoo runs scripts on the PATH's Python, which is where a project's packages are.
        python = self.env.get("PROMPTFOO_PYTHON") or shutil.which("python") or shutil.which("python3")
        self.python = python or sys.executable
        self.runtime = Runtime(self.folder, python=self.python, environment=self.env)

    @property
    def name(self) -> str:
        """What its runs are listed under."""
        return re.sub(r"[^\w.-]+", "-", self.path.stem).strip("-.")[:100] or "promptfooconfig"

    @property
    def threshold(self) -> float:
        """The percentage of samples that must pass."""
        return self.number("PROMPTFOO_PASS_RATE_THRESHOLD", 100, most=100)

    def is_on(self, switch: str, *, usually: bool = False) -> bool:
        value = self.env.get(f"PROMPTFOO_{switch}", "").strip().lower()
        return value in ("1", "true", "yes") if value else usually

    def number(self, variable: str, usual: float, most: float = 1e12) -> float:
        text = self.env.get(variable, "").strip().removesuffix("%") or str(usual)
        if not re.fullmatch(r"[0-9]+(\.[0-9]*)?", text) or float(text) > most:
            raise InvalidInput(f"{variable} should be a number from 0 to {most:,.0f}.")
        return float(text)

    def adopt(self, document: Document) -> Place:
        resolve_pointers(document)
        self.warnings.add_doubts(document)
        self.inputs.append(document.path)
        return Place(document)

    def followed(self, place: Place, value: Any, folder: Path | None = None) -> tuple[Place, Any]:
        """The value, or what the YAML or JSON file that it names holds."""
        if not (isinstance(value, str) and value.lower().endswith(YAML_SUFFIXES)):
            return place, value
        path = (folder or self.folder) / self.templates.with_env(value, place).removeprefix(FILE)
        try:
            document = read_document(path, lenient=True)
        except InvalidInput as error:
            raise place.error(str(error)) from error
        return self.adopt(document), document.value

    def with_files(self, place: Place, value: Any) -> Any:
        """Data with every `file://` in it loaded, but for scripts."""
        if isinstance(value, dict):
            return {key: self.with_files(place / key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.with_files(place / index, item) for index, item in enumerate(value)]
        if not is_reference(value) or names_a_script(value):
            return value
        with place.locating():
            loaded = self.files.load(value, strip=False)
        return str(loaded) if isinstance(loaded, str) else loaded

    async def run(self, place: Place, script: Script, *arguments: Any) -> Any:
        """Runs one of the scripts that build the tests and prompts."""
        try:
            with place.locating():
                self.files.code.hold(script)
            await self.runtime.check([] if script.file else [script])
            return await self.runtime.call(script, *arguments)
        except (ScriptBroke, ScriptRaised) as error:
            raise place.error(f"{script} {error}") from error

    def _check_keys(self) -> None:
        for key, value in self.top.items():
            if key in _UNSUPPORTED and value and not (isinstance(value, dict) and value.get("enabled") is False):
                raise (self.place / key).error("is not supported.")
            # Other keys are common: they hold anchors, and the targets of $ref.
            if key not in _KEYS + _UNSUPPORTED and any(key.lower() in (each.lower(), each[:-1]) for each in _KEYS):
                self.warnings.add(self.place / key, f"the key {key!r} is not used.{did_you_mean(key, _KEYS)}")
        if self.top.get("sharing"):
            self.warnings.add(self.place / "sharing", "nothing is shared: results stay in your registry.")

    def _load_environment(self) -> None:
        place = self.place / "commandLineOptions"
        files = (place / "envPath").texts(place.mapping(self.top.get("commandLineOptions")).get("envPath"))
        load_env_files([self.folder / each for each in files], override=False)
        self.env = dict(os.environ)
        self.templates = Templates(self.env, self.warnings)
        self.own_env = self.environment(self.place / "env", self.top.get("env"))
        self.env |= self.own_env
        if self.is_on("DISABLE_TEMPLATE_ENV_VARS"):
            self.templates = Templates(self.own_env, self.warnings)
        for switch in filter(self.is_on, _UNSUPPORTED_SWITCHES):
            raise InvalidInput(f"PROMPTFOO_{switch} is not supported. Unset it.")

    def environment(self, place: Place, written: Any) -> dict[str, str]:
        values = self.templates.with_env(place.mapping(written), place)
        variables = {name: str(value).lower() if type(value) is bool else str(value) for name, value in values.items()}
        self.secrets.learn(variables)
        return variables

    def _options(self, section: str) -> ConfigSettings:
        given: dict[str, Any] = {}
        filters: dict[str, Any] = {}
        for key, value in (self.place / section).mapping(self.top.get(section)).items():
            place = self.place / section / key
            if key in _NUMBERS:
                given[_NUMBERS[key][0]] = place.number(value, _NUMBERS[key][1])
            elif key in _FILTERS or key in _COUNTS:
                filters[(_FILTERS | _COUNTS)[key]] = place.text(value) if key in _FILTERS else place.number(value, 1)
            elif key == "filterMetadata":
                filters["metadata"] = place.texts(value)
            elif key == "timeoutMs":
                given["timeout"] = place.number(value, 0) / 1000 or None
            elif key == "cache":
                given["cache"] = value not in (False, "false", "no")
            elif key in ("var", "output", "grader"):
                name = {"var": "variables", "output": "outputs"}.get(key, key)
                given[name] = {"var": place.mapping, "output": place.texts, "grader": place.text}[key](value)
            elif value and key not in (*_ONLY_FOR_SHOW, "envPath"):
                raise place.error(InvalidField(f"is not supported.{did_you_mean(key, [*_NUMBERS, 'cache'])}"))
        return ConfigSettings(**given, filters=Filters(**filters))
