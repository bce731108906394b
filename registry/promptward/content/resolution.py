"""Turns drafts into self-contained content, so that later edits to a tool or fragment change no stored version."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from promptward import limits
from promptward.content.analysis import Needs, analyse, check_length
from promptward.content.digest import digest_of
from promptward.content.draft import Content, Draft
from promptward.content.formats import FragmentFormat, PromptFormat, ToolFormat
from promptward.content.names import Kind, check_name, normal_model, split_pin
from promptward.errors import InvalidField, InvalidInput, KeyPath, NotFound, under

Pins = dict[str, int | None]

# The first three alternatives step over places where an include tag is only text.
INCLUDE = re.compile(
    r"""\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\} | \{\#.*?\#\} | \{\{.*?\}\}
    | \{%(?P<trim_before>-?)\s*include\s*(?P<quote>["'])(?P<name>[^"'\n]*)(?P=quote)\s*(?P<trim_after>-?)%\}""",
    re.DOTALL | re.VERBOSE,
)
_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@contextmanager
def _by_name(draft: Draft) -> Iterator[None]:
    try:
        yield
    except InvalidField as error:
        raise InvalidInput(f"{draft.kind} {draft.name!r}: {error}") from error


def variables_in(needs: Sequence[Needs]) -> dict[str, list[str]]:
    required = {name for need in needs for name in need.required}
    optional = {name for need in needs for name in need.optional} - required
    iterated = {name for need in needs for name in need.iterated}
    return {"variables": sorted(required), "optional_variables": sorted(optional), "list_variables": sorted(iterated)}


class Resolver:
    """`find` supplies the tools and fragments that have no draft; `number` gives new content its version."""

    def __init__(
        self,
        drafts: Sequence[Draft],
        find: Callable[[Kind, str, int | None], Draft | Content],
        number: Callable[[Content], int | None] = lambda _: None,
        locate: Callable[[Draft], AbstractContextManager[None]] = _by_name,
    ) -> None:
        self._find, self._number, self._locate = find, number, locate
        self._drafts: dict[tuple[Kind, str], Draft] = {}
        self._resolved: dict[tuple[Kind, str], Content] = {}
        self._open: list[Draft] = []
        for draft in drafts:
            with locate(draft):
                if self._drafts.setdefault((draft.kind, check_name(draft.name)), draft) != draft:
                    raise InvalidField(f"another {draft.kind} in this push is also called {draft.name!r}. Set `name:`.")

    @property
    def drafts(self) -> list[Draft]:
        """Those given, then those that `find` added."""
        return list(self._drafts.values())

    def resolve(self, draft: Draft) -> Content:
        key = (draft.kind, check_name(draft.name))
        if key not in self._resolved:
            if draft in self._open or len(self._open) > limits.INCLUDE_DEPTH:
                chain = " > ".join(each.name for each in (*self._open, draft))
                raise InvalidField(f"includes go in a circle or more than {limits.INCLUDE_DEPTH} deep: {chain}")
            self._open.append(draft)
            with self._locate(draft):
                body, details = self._build(draft)
            self._open.pop()
            content = Content(*key, None, digest_of(body), body, details)
            self._resolved[key] = replace(content, version=self._number(content))
        return self._resolved[key]

    def _build(self, draft: Draft) -> tuple[dict[str, Any], dict[str, Any]]:
        if draft.kind == Kind.PROMPT:
            return self._prompt(draft)
        if draft.kind == Kind.TOOL:
            if not _FUNCTION_NAME.fullmatch(draft.name):
                raise InvalidField("models accept only up to 64 of A-Z, a-z, 0-9, '_' and '-' as a tool's name")
            return ToolFormat.read({**draft.document, "name": draft.name}).given(), {}
        if draft.kind == Kind.FRAGMENT:
            fragments: Pins = {}
            text, _ = self._template(FragmentFormat.read(draft.document).template, fragments)
            return {"template": text}, {"fragments": fragments, "source": draft.document}
        raise InvalidField("a suite is pushed with `prompts suite push`")

    def _prompt(self, draft: Draft) -> tuple[dict[str, Any], dict[str, Any]]:
        body = {key: value for key, value in PromptFormat.read(draft.document).given().items() if value}
        body.pop("name", None)
        if "model" in body:
            with under("model"):
                body["model"] = normal_model(body["model"])
        tools: Pins = {}
        for index, reference in enumerate(body.get("tools", ())):
            with under("tools", index):
                tool = self._dependency(Kind.TOOL, reference)
                if tool.name in tools:
                    raise InvalidField(f"{tool.name!r} is listed twice")
            tools[tool.name], body["tools"][index] = tool.version, tool.body
        fragments: Pins = {}
        needs = []
        holders: list[tuple[dict[str, Any], KeyPath]]
        holders = [(message, ("messages", index, "content")) for index, message in enumerate(body.get("messages", ()))]
        for holder, at in holders or [(body, ("template",))]:
            if (key := str(at[-1])) in holder:
                with under(*at):
                    holder[key], need = self._template(holder[key], fragments)
                needs.append(need)
        details = {**variables_in(needs), "tools": tools, "fragments": fragments, "source": draft.document}
        return body, details if draft.edited_from is None else details | {"edited_from": draft.edited_from}

    def _template(self, source: str, pins: Pins) -> tuple[str, Needs]:
        check_length(len(source))
        if re.fullmatch(r"file://\S+\s*", source):
            raise InvalidField('file:// is not read here. Put the file in fragments/, and write {% include "name" %}.')
        if "include" in source:
            # Checked before anything is copied in, so that errors carry the author's own line numbers.
            analyse(INCLUDE.sub(lambda match: "\n" * match[0].count("\n") if match["name"] else match[0], source))
            source = self._with_fragments(source, pins)
        return source, analyse(source)

    def _with_fragments(self, source: str, pins: Pins) -> str:
        length = len(source)

        def copy_in(match: re.Match[str]) -> str:
            nonlocal length
            if not match["name"]:
                return match[0]
            try:
                fragment = self._dependency(Kind.FRAGMENT, match["name"])
            except InvalidField as error:
                raise InvalidField(error.problem, line=source.count("\n", 0, match.start()) + 1) from error
            pins.update({**fragment.details["fragments"], fragment.name: fragment.version})
            text: str = fragment.body["template"].removesuffix("\n")
            length += len(text)
            check_length(length)
            # Empty comments trim the surrounding space as the tag would have.
            return "{#- #}" * bool(match["trim_before"]) + text + "{# -#}" * bool(match["trim_after"])

        return INCLUDE.sub(copy_in, source)

    def _dependency(self, kind: Kind, reference: str) -> Content:
        name, version = split_pin(reference)
        if version is None and (kind, name) in self._drafts:
            return self.resolve(self._drafts[kind, name])
        try:
            found = self._find(kind, name, version)
        except NotFound as error:
            raise InvalidField(str(error)) from error
        if isinstance(found, Content):
            return found
        self._drafts[kind, name] = found
        return self.resolve(found)
