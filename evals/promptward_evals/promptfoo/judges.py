"""Which provider judges each of a config's model-graded assertions."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from promptward.content.judge import embeds
from promptward_evals.judge.setups import usual_embedding
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.places import Place
from promptward_evals.promptfoo.provider_entries import ProviderEntry, providers_in, read_providers

Named = Mapping[str, ProviderEntry]

_KINDS = {"text": "model", "embedding": "embedding"}
# promptfoo's choices, by the first key that is set. Chat completions reach OpenAI's through any gateway.
_USUAL_JUDGES = {
    "OPENAI_API_KEY": "openai:chat:gpt-6-sol",
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5",
    "GEMINI_API_KEY": "google:gemini-3.8-flash",
    "GOOGLE_API_KEY": "google:gemini-3.8-flash",
}


def named_judges(config: Config, place: Place, written: Any) -> Named:
    """By kind: "model" or "embedding". A lone provider is of the kind that its id shows."""
    if isinstance(written, dict) and "id" not in written and written.keys() & _KINDS.keys():
        return {
            kind: next(providers_in(config, place / key, written[key]))
            for key, kind in _KINDS.items()
            if key in written
        }
    entry = next(providers_in(config, place, written), None)
    return {"embedding" if "embed" in entry.id or "sentence-" in entry.id else "model": entry} if entry else {}


class ConfigJudges:
    """`entries` are by the name that an assertion gets as its `provider`, which holds no secret."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._names: dict[str, str] = {}
        self.entries: dict[str, ProviderEntry] = {}

    def name_for(self, assertion: Mapping[str, Any], of_the_test: Named) -> str:
        kind = "embedding" if embeds(assertion) else "model"
        own = assertion.get("provider") or {}
        entry = own.get(kind) or next(iter(own.values()), None) or of_the_test.get(kind) or self._usual(kind)
        if not entry.config:
            entry = self._under_test.get(entry.id, entry)
        identity = json.dumps([entry.id, entry.config, entry.env])
        if identity not in self._names:
            name = self._config.secrets.learn(entry.id)
            name += f"#{len(self.entries) + 1}" * (name in self.entries)
            self._names[identity], self.entries[name] = name, entry
        return self._names[identity]

    @cached_property
    def _under_test(self) -> dict[str, ProviderEntry]:
        """A judge may be named by one of these, and then has its settings."""
        return {name: each for each in read_providers(self._config) for name in (each.id, each.label)}

    def _usual(self, kind: str) -> ProviderEntry:
        env, first = self._config.env, next(iter(_USUAL_JUDGES.values()))
        model = next((model for key, model in _USUAL_JUDGES.items() if env.get(key, "").strip()), first)
        chosen = model if kind == "model" else usual_embedding(model) or usual_embedding(first)
        return ProviderEntry(self._config.place / "defaultTest" / "options" / "provider", str(chosen))
