"""Gathers a config's tests, and parts what suites have too from what only a config has."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from promptward import limits
from promptward.errors import InvalidField
from promptward.files.documents import Document
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.judges import named_judges
from promptward_evals.promptfoo.places import Place
from promptward_evals.promptfoo.provider_entries import providers_in
from promptward_evals.scripts.script import FILE, names_a_script, script_of
from promptward_evals.suites.formats import AssertionFormat, OptionsFormat, TestFormat
from promptward_evals.suites.references import is_reference
from promptward_evals.suites.sources import matching, read_tests

_OWN_KEYS = frozenset({"provider", "providers", "prompts", "providerOutput"})
_OWN_OPTIONS = frozenset({"prefix", "suffix", "transformVars", "repeat", "runSerially"})
_TEST_KEYS = TestFormat.keys - {"category", "files", "toolResults"} | _OWN_KEYS
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+|\+[0-9]+")


class ConfigTest(NamedTuple):
    """`shared` has a suite's keys. In `own`, `config` holds the options that go over the provider's config."""

    place: Place
    shared: dict[str, Any]
    own: dict[str, Any]

    def over(self, other: ConfigTest) -> ConfigTest:
        shared = other.shared | self.shared
        for key in ("vars", "options", "metadata"):
            shared[key] = other.shared.get(key, {}) | self.shared.get(key, {})
        shared["assert"] = other.shared.get("assert", []) + self.shared.get("assert", [])
        return ConfigTest(self.place, shared, merged(other.own, self.own))


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = "config" in under and "config" in over
    return under | over | ({"config": under["config"] | over["config"]} if both else {})


def read_defaults(config: Config) -> ConfigTest:
    place, written = config.followed(config.place / "defaultTest", config.top.get("defaultTest"))
    defaults = _test(config, place, written)
    defaults.shared["vars"] = defaults.shared.get("vars", {}) | dict(config.settings.variables)
    if "provider" in defaults.own:
        defaults.own["judges"] = {"model": defaults.own["provider"], **defaults.own.get("judges", {})}
    if config.settings.grader:
        graders = named_judges(config, config.place / "--grader", config.settings.grader)
        defaults.own["judges"] = {**defaults.own.get("judges", {}), **graders}
    for key in ("id", "description", "tags", "required"):
        defaults.shared.pop(key, None)
    return defaults


async def read_config_tests(config: Config) -> list[ConfigTest]:
    written = config.top.get("tests")
    if config.settings.tests:
        written = str(Path.cwd() / config.settings.tests.removeprefix(FILE))
    tests = await _tests(config, config.place / "tests", written)
    for place, scenario in _scenarios(config):
        scenario = config.warnings.known_keys(place, place.mapping(scenario), ("description", "config", "tests"))
        inner = await _tests(config, place / "tests", scenario.get("tests")) or [ConfigTest(place, {}, {})]
        outer = await _tests(config, place / "config", scenario.get("config"))
        if not outer or len(tests) + len(outer) * len(inner) > limits.CASES:
            raise (place / "config").error(f"should hold one or more sets of vars, for up to {limits.CASES:,} cases")
        tests += [test.over(data) for data in outer for test in inner]
    return tests or [ConfigTest(config.place / "tests", {}, {})]


def _scenarios(config: Config) -> Iterator[tuple[Place, Any]]:
    for place, entry in (config.place / "scenarios").entries(config.top.get("scenarios")):
        if not isinstance(entry, str):
            yield place, entry
            continue
        with place.locating():
            names = matching(entry.removeprefix(FILE), config.folder)
        for name in names:
            inner, value = config.followed(place, name)
            yield from inner.entries(value)


async def _tests(config: Config, place: Place, written: Any) -> list[ConfigTest]:
    tests = []
    for at, entry in place.entries(written):
        if isinstance(entry, str) or (isinstance(entry, dict) and "path" in entry):
            for source in await _sources(config, at, entry):
                tests += [_test(config, *each) for each in source.entries(source.document.value)]
        else:
            tests.append(_test(config, at, entry))
    return tests


async def _sources(config: Config, place: Place, entry: Any) -> list[Place]:
    keys = {"path": entry} if isinstance(entry, str) else entry
    reference = FILE + config.templates.with_env(place.text(keys["path"]), place).removeprefix(FILE)
    if not names_a_script(reference):
        with place.locating():
            return list(map(config.adopt, read_tests(reference, config.folder, lenient=True)))
    arguments = [config.with_files(place / "config", keys["config"])] if "config" in keys else []
    script = script_of(reference, ("config",) * len(arguments), "generate_tests")
    if not (isinstance(tests := await config.run(place, script, *arguments), list) and tests):
        raise place.error(f"{script} should return a list of one or more tests")
    return [Place(Document(config.folder / str(script.file), tests))]


def _test(config: Config, place: Place, written: Any) -> ConfigTest:
    test = place.mapping(written)
    if test and test.keys().isdisjoint(_TEST_KEYS - {"id", "tags"}) and not test.keys() <= _TEST_KEYS:
        raise place.error(f"has only the keys {', '.join(test)}. Put a test's variables under `vars`.")
    if not test.keys() <= _TEST_KEYS:
        test = config.warnings.known_keys(place, test, _TEST_KEYS)
    own = {key: test.pop(key) for key in _OWN_KEYS.intersection(test)}
    for key in own.keys() & {"providers", "prompts"}:
        own[key] = (place / key).texts(own[key])
    if "provider" in own:
        own["provider"] = next(providers_in(config, place / "provider", own["provider"]))
    for key in test.keys() & {"id", "description"}:
        test[key] = place.document.spellings.get((id(written), key)) or str(test[key])
    if "vars" in test:
        test["vars"] = _vars(config, place / "vars", test["vars"])
    if "assert" in test:
        test["assert"] = list(_assertions(config, place / "assert", test["assert"]))
    if "options" in test:
        test["options"] = _options(config, place / "options", test["options"], own)
    if "metadata" in test:
        test["metadata"] = (place / "metadata").mapping(test["metadata"])
    return ConfigTest(place, test, own)


def _vars(config: Config, place: Place, written: Any) -> dict[str, Any]:
    if isinstance(written, dict):
        return dict(_as_typed(config, place, written))
    values: dict[str, Any] = {}
    for at, entry in place.entries(written):
        beside = at.document.path.parent
        at, entry = config.followed(at, entry, beside if (beside / str(entry).removeprefix(FILE)).exists() else None)
        at.mapping(entry)
        values |= _as_typed(config, at, entry or {})
    return values


def _as_typed(config: Config, place: Place, data: Any, only: str | None = None) -> Any:
    """An id such as 007 keeps its zeros, where promptfoo would drop them. Other numbers are numbers, as there."""
    if not (place.document.spellings and isinstance(data, dict | list)):
        return data
    kept = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if only not in (None, key) or (only and value is None):
            continue
        typed = place.document.spellings.get((id(data), key), "")
        if _LEADING_ZERO.fullmatch(typed):
            config.warnings.add(place / key, "a number with a leading 0 or + is kept as text, unlike in promptfoo.")
            value = typed
        elif typed and type(value) in (int, float):
            config.warnings.add(place / key, f"YAML reads {typed} as the number {value:g}. Quote it to keep it.")
        kept[key] = _as_typed(config, place / key, value)
    return kept if isinstance(data, dict) else list(kept.values())


def _assertions(config: Config, place: Place, written: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    if depth > 4:
        raise place.error("files of assertions go in a circle, or too deep")
    for at, entry in place.entries(written):
        if isinstance(entry, list) or is_reference(entry):
            yield from _assertions(config, *config.followed(at, entry), depth + 1)
            continue
        assertion = at.mapping(entry)
        if "config" in assertion or "provider" in assertion:
            config.secrets.learn_from_settings(assertion)
        if assertion and at.document.spellings and not str(assertion.get("type")).endswith("json"):
            assertion |= _as_typed(config, at, entry, only="value")
        if not assertion.keys() <= AssertionFormat.keys:
            assertion = config.warnings.known_keys(at, assertion, AssertionFormat.keys)
        if "provider" in assertion:
            assertion["provider"] = named_judges(config, at / "provider", assertion["provider"])
        if "assert" in assertion:
            assertion["assert"] = list(_assertions(config, at / "assert", assertion["assert"], depth + 1))
        yield assertion


def _options(config: Config, place: Place, written: Any, own: dict[str, Any]) -> dict[str, Any]:
    """Returns those that a suite has, and adds the rest to `own`."""
    options = place.mapping(written)
    config.secrets.learn_from_settings(options)
    if "storeOutputAs" in options:
        raise place.error(InvalidField("is not supported: each case runs alone.", ("storeOutputAs",)))
    if "postprocess" in options:
        options.setdefault("transform", options.pop("postprocess"))
    for key in _OWN_OPTIONS.intersection(options) - {"runSerially"}:
        value = options[key]
        options[key] = (place / key).number(value, 1, limits.REPEATS) if key == "repeat" else (place / key).text(value)
    own |= {key: options.pop(key) for key in _OWN_OPTIONS.intersection(options)}
    if "provider" in options:
        own["judges"] = named_judges(config, place / "provider", options.pop("provider"))
    if rest := {key: value for key, value in options.items() if key not in OptionsFormat.keys}:
        own["config"] = config.templates.with_env(config.with_files(place, rest), place)
    return {key: value for key, value in options.items() if key in OptionsFormat.keys}
