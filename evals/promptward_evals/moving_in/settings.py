"""Finds our model, parameters, tools and response format in another registry's free-form settings."""

from typing import Any

from promptward.content.draft import Draft
from promptward.content.formats import Params, PromptFormat
from promptward.content.names import PROVIDERS, Kind, normal_model
from promptward.content.resolution import Resolver
from promptward.errors import InvalidField, InvalidInput, NotFound
from promptward.terminal import a_few

Document = dict[str, Any]

_OUR_NAMES = {"model_name": "model", "stop_sequences": "stop"}


def check_drafts(drafts: list[Draft]) -> None:
    """As a push would, except that they may use nothing from the registry, which the source could not have meant."""

    def find(kind: Kind, name: str, _: int | None) -> Draft:
        raise NotFound(f"it includes the {kind} {name!r}")

    resolver = Resolver(drafts, find)
    for draft in drafts:
        resolver.resolve(draft)


def read_settings(settings: Any, provider: str | None, notes: list[str]) -> tuple[Document, dict[str, Document]]:
    """The keys for a prompt's document, and its tools. Notes name settings but not their values, which may be keys."""
    if not isinstance(settings, dict):
        notes += ["Its settings are left out: they are not a mapping."] * bool(settings)
        return {}, {}
    given = {key: value for key, value in settings.items() if value not in (None, [], {}, "")}
    for theirs, ours in _OUR_NAMES.items():
        if theirs in given and ours not in given:
            given[ours] = given.pop(theirs)
    document: Document = {"params": {}}
    tools: dict[str, Document] = {}
    named_provider = given.pop("provider", provider) if "model" in given else None
    if unknown := sorted(given.keys() - Params.keys - {"model", "tools", "response_format"}):
        notes.append(f"Settings that have no place here are left out: {a_few(unknown, 20)}.")
    for key in sorted(given.keys() - set(unknown)):
        try:
            if key == "model":
                document[key] = _model(given[key], named_provider)
            elif key == "tools":
                tools = _tools(given[key])
                document[key] = list(tools)
            elif key == "response_format":
                document[key] = PromptFormat.read({"template": "any", key: given[key]}).response_format
            else:
                document["params"] |= Params.read({key: given[key]}).given()
        except InvalidInput as error:
            notes.append(f"The setting {key} is left out: {str(error).removeprefix(f'{key}: ').rstrip('.')}.")
    return {key: value for key, value in document.items() if value}, tools


def _model(model: Any, provider: Any) -> str:
    """A name alone does not say who serves it: OpenAI's models are also Azure's, and those of any gateway."""
    if not (isinstance(model, str) and isinstance(provider, str | None)):
        raise InvalidField("a model and its provider should be text")
    prefix, colon, rest = model.partition(":")
    if colon and prefix in PROVIDERS:
        # MLflow writes a model as openai:/gpt-4o.
        return normal_model(f"{prefix}:{rest.removeprefix('/')}")
    if not provider:
        raise InvalidField(f"{model[:80]!r} names no provider. Give one with --provider")
    return normal_model(f"{provider.lower()}:{model}")


def _tools(listed: Any) -> dict[str, Document]:
    """In the shape of either of OpenAI's APIs."""
    if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise InvalidField("it should be a list of functions")
    tools = {}
    for entry in listed:
        function = entry.get("function", entry)
        if not (isinstance(function, dict) and isinstance(name := function.get("name"), str)):
            raise InvalidField("it should be a list of functions, each with a name")
        if entry.get("type", "function") != "function" or name in tools:
            raise InvalidField(f"{name[:80]!r} is not a function, or is listed twice")
        described = {key: value for key, value in function.items() if key not in ("type", "name") and value is not None}
        tools[name] = {"description": "", **described}
        check_drafts([Draft(Kind.TOOL, name, tools[name])])
    return tools
