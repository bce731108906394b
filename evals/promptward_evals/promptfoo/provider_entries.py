"""A config's providers, as it writes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptward.files import YAML_SUFFIXES
from promptward_evals.graders.json_values import parsed
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.places import Place
from promptward_evals.scripts.script import FILE, names_a_script
from promptward_evals.suites.references import is_reference

_KEYS = ("id", "label", "config", "prompts", "transform", "delay", "env")
_NUMBERS = ("temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens", "max_output_tokens")


@dataclass(frozen=True, eq=False)
class ProviderEntry:
    """`prompts` names the prompts that it runs, if not all. `delay` is in milliseconds."""

    place: Place
    id: str
    label: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    prompts: list[str] | None = None
    transform: str | None = None
    delay: float = 0
    env: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """echo, http, exec or script; else model, which covers plugins too."""
        prefix = self.id.partition(":")[0]
        if prefix in ("http", "https", "exec") or self.id == "echo":
            return prefix.removesuffix("s")
        return "script" if names_a_script(self.script_reference) else "model"

    @property
    def script_reference(self) -> str:
        return FILE + self.id.removeprefix("python:").removeprefix(FILE)


def read_providers(config: Config) -> list[ProviderEntry]:
    key = "targets" if "targets" in config.top else "providers"
    place = config.place / key
    if key == "targets" and "providers" in config.top:
        raise place.error("is another name for `providers`. Keep one of them.")
    if not config.settings.providers:
        providers = list(providers_in(config, place, config.top.get(key)))
    else:
        # One that the config has keeps its settings.
        known = {
            name: each for each in providers_in(config, place, config.top.get(key)) for name in (each.id, each.label)
        }
        providers = [
            each
            for name in config.settings.providers
            for each in ([known[name]] if name in known else providers_in(config, place, _from_here(name)))
        ]
    if not providers:
        raise place.error("holds no provider")
    return providers


def _from_here(name: str) -> str:
    return FILE + str(Path(name.removeprefix(FILE)).absolute()) if name.startswith(FILE) else name


def providers_in(config: Config, place: Place, written: Any, *, in_file: bool = False) -> Iterator[ProviderEntry]:
    for at, entry in place.entries(written):
        if not (is_reference(entry) and entry.lower().endswith(YAML_SUFFIXES)):
            yield _entry(config, at, entry)
        elif in_file:
            raise at.error("a file of providers cannot name another")
        else:
            yield from providers_in(config, *config.followed(at, entry), in_file=True)


def _entry(config: Config, place: Place, written: Any) -> ProviderEntry:
    keys = {"id": written} if isinstance(written, str) else place.mapping(written)
    if "id" not in keys and len(keys) == 1:
        [(name, inner)] = keys.items()
        place /= name
        keys = (inner := place.mapping(inner)) | {"id": name, "label": inner.get("label", inner.get("id", ""))}
    keys = config.templates.with_env(config.warnings.known_keys(place, keys, _KEYS), place)
    if not isinstance(keys.get("id"), str) or not keys["id"].strip():
        raise place.error("a provider needs an `id`, such as openai:gpt-4o-mini")
    at, settings = config.followed(place / "config", keys.get("config"))
    settings = config.templates.with_env(config.with_files(at, at.mapping(settings)), at)
    # A value from the environment is text.
    numbers = {key: parsed(each) for key, each in settings.items() if key in _NUMBERS and isinstance(each, str)}
    settings |= {key: each for key, each in numbers.items() if type(each) in (int, float)}
    config.secrets.learn([keys["id"], settings])
    with place.locating():
        transform = keys.get("transform") and config.files.transform((place / "transform").text(keys["transform"]))
    return ProviderEntry(
        place=place,
        id=keys["id"].strip(),
        label=str(keys.get("label", "")),
        config=settings,
        prompts=(place / "prompts").texts(keys["prompts"]) if "prompts" in keys else None,
        transform=transform,
        delay=(place / "delay").number(keys.get("delay", 0), 0),
        env=config.environment(place / "env", keys.get("env")),
    )
