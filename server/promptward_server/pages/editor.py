"""Editing a prompt: preview it on a case, try it beside the live version, and save it as a new one."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from promptward.content.diff import differences
from promptward.content.draft import Content, Draft
from promptward.content.names import PRODUCTION, Kind, check_name
from promptward.content.sources import source_of
from promptward.content.suite import Suite
from promptward.content.values import values_for
from promptward.errors import InvalidInput, NotFound
from promptward.registry import Registry
from promptward_server.pages.diffs import word_diffs
from promptward_server.pages.drafts import ROLES, DraftForm, Part, is_as_given, values_in
from promptward_server.pages.prompts import live_labels
from promptward_server.pages.releases import progress
from promptward_server.pages.visits import Page, Visit, go_to

_CASES_OFFERED = 500


def approved_suite(registry: Registry, name: str) -> Suite | None:
    approval = registry.current_approval(name)
    return registry.read_suite(name, approval.version) if approval else None


class _Editing:
    """The state of the form. `base` is None for a new prompt."""

    def __init__(self, visit: Visit, base: Content | None, form: DraftForm) -> None:
        self.visit, self.registry, self.base, self.form = visit, visit.registry, base, form
        self.name = base.name if base else visit.text("name").strip()
        self.suite = approved_suite(self.registry, base.name) if base else None
        self.case = self.suite and self.suite.by_id.get(visit.fields.get("case", self.suite.cases[0].id))

    @classmethod
    def sent(cls, visit: Visit) -> _Editing:
        is_new = "name" not in visit.request.path_params
        base = None if is_new else visit.registry.read_content(Kind.PROMPT, visit.name, visit.version("v"))
        return cls(visit, base, DraftForm.read(visit.fields))

    def draft(self) -> Draft:
        return Draft(Kind.PROMPT, self.name or "new", self.form.document(), self.base.version if self.base else 0)

    def typed(self) -> dict[str, Any]:
        """Choosing another case replaces the values that were typed."""
        is_same_case = not self.case or self.visit.text("values-of") == self.case.id
        return values_in(self.visit.fields) if is_same_case else {}

    def preview(self) -> dict[str, Any]:
        """While the draft has an error, the values stay as they were typed."""
        fields = [pair for pair in self.visit.fields.multi_items() if pair[0].startswith(("var:", "json:"))]
        shown: dict[str, Any] = {"fields": fields, "messages": [], "diffs": [], "same_as": None, "problem": None}
        shown["values_of"] = self.visit.text("values-of")
        try:
            content = self.registry.resolve_draft(self.draft())
            shown |= {
                "same_as": content.version,
                "diffs": word_diffs(differences(self.base.body, content.body)) if self.base else [],
            }
            values = self._values(content)
            shown |= {"fields": None, "values": values, "values_of": self.case.id if self.case else ""}
            shown["messages"] = (
                content.as_prompt().render({name: each for name, each in values.items() if each is not None}).messages
            )
        except InvalidInput as error:
            shown["problem"] = str(error)
        return shown

    def _values(self, content: Content) -> dict[str, Any]:
        """For the draft's variables and the live version's. None leaves an optional one out."""
        prompts = [content.as_prompt()]
        with suppress(NotFound):
            prompts += [self.registry.fetch(self.name).prompt] if self.base else []
        blank: dict[str, Any] = {}
        for prompt in prompts:
            blank |= dict.fromkeys((*prompt.optional_variables, *prompt.placeholders))
        for prompt in prompts:
            blank |= {name: [] if name in prompt.list_variables else "" for name in prompt.variables}
        given = values_for(self.case.vars, blank) if self.case else {}
        return blank | given | {name: value for name, value in self.typed().items() if name in blank}

    def show(self, status: int = 200, error: str = "") -> Response:
        base, values = self.base, {"editing": self, "preview": self.preview()}
        if self.visit.wants_a_part:
            return self.visit.show("parts/preview.html", **values)
        cases = [each.id for each in self.suite.cases[:_CASES_OFFERED]] if self.suite else []
        return self.visit.show(
            "editor.html",
            status,
            name=base and base.name,
            error=error,
            roles=ROLES,
            cases=cases if not self.case or self.case.id in cases else [self.case.id, *cases],
            latest=base and self.registry.list_versions(base.name, archived=True, most=1)[0],
            live=base and live_labels(self.registry.history(base.name)).get(PRODUCTION),
            **values,
        )

    def try_out(self, on_every_case: bool) -> int:
        typed = {name: value for name, value in self.typed().items() if value is not None}
        if on_every_case:
            return self.registry.request_tryout(self.draft()).id
        if self.case and is_as_given(typed, values_for(self.case.vars, typed)):
            return self.registry.request_tryout(self.draft(), case=self.case.id).id
        values = self._values(self.registry.resolve_draft(self.draft()))
        return self.registry.request_tryout(
            self.draft(), values={name: each for name, each in values.items() if each is not None}
        ).id

    def save(self) -> Response:
        if not self.base:
            if not self.name:
                raise InvalidInput("The prompt needs a name.")
            if any(each.name == check_name(self.name) for each in self.registry.list_names(archived=True)):
                raise InvalidInput(f"There is a prompt called {self.name} already.")
        pushed = self.registry.push([self.draft()], self.visit.text("message"))[-1]
        return go_to("version", pushed.name, v=pushed.version, done="saved" if pushed.new else "unchanged")


def new(visit: Visit) -> Response:
    return _Editing(visit, None, DraftForm("", [Part("system"), Part("user", "{{ question }}")], "")).show()


def edit(visit: Visit) -> Response:
    read = visit.registry.read_content
    base = read(Kind.PROMPT, visit.name, visit.version("v"))
    return _Editing(visit, base, DraftForm.of(source_of(base, read, read))).show()


def act(visit: Visit) -> Response:
    editing, step = _Editing.sent(visit), visit.text("do")
    try:
        if step == "save":
            return editing.save()
        if step in ("try", "try-all"):
            request = editing.try_out(step == "try-all")
            return progress(visit, request) if visit.wants_a_part else go_to("requests", request)
    except InvalidInput as error:
        if visit.wants_a_part:
            raise
        return editing.show(422, str(error))
    editing.form.rearrange(step)
    return editing.show()


PAGES = [
    Page("GET", "/new", new),
    Page("POST", "/new", act),
    Page("GET", "/edit/{name:path}", edit),
    Page("POST", "/edit/{name:path}", act),
]
