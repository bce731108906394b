"""Reviewing a pushed suite against the approved one, and approving it."""

from starlette.responses import Response

from promptward.content.lint import lint
from promptward.content.names import Kind
from promptward.content.suite_changes import suite_changes
from promptward.errors import InvalidInput, NotFound
from promptward_server.pages.diffs import word_diffs
from promptward_server.pages.prompts import VERSIONS_OFFERED
from promptward_server.pages.visits import Page, Visit, go_to


def review(visit: Visit) -> Response:
    registry, name = visit.registry, visit.name
    try:
        versions = registry.list_versions(name, Kind.SUITE, most=VERSIONS_OFFERED)
    except NotFound:
        registry.list_versions(name, most=0)
        return visit.show("no_suite.html", name=name)
    approval, number = registry.current_approval(name), visit.version("v") or versions[0].version
    suite, is_approved = registry.read_suite(name, number), bool(approval and approval.version == number)
    before = registry.read_suite(name, approval.version) if approval and not is_approved else None
    changes = None if is_approved else suite_changes(before, suite)
    remarks = lint(suite, registry.versions_in_play(name))
    faults = [str(each).removeprefix("error: ") for each in remarks if each.level == "error"]
    try:
        suite.check_approvable()
    except InvalidInput as error:
        faults.append(str(error))
    added = set(changes.added if changes and before else ())
    dropped = [case for case in before.cases if case.id not in suite.by_id] if before else []
    of_dropped = {f"{case.id}: case dropped" for case in dropped}
    cases, paging = visit.page_of(sorted(suite.cases, key=lambda case: case.id not in added))
    return visit.show(
        "suite.html",
        name=name,
        versions=versions,
        info=registry.list_versions(name, Kind.SUITE, most=1, up_to=number)[0],
        suite=suite,
        approval=approval,
        changes=changes,
        weaker=[each for each in changes.weaker if each not in of_dropped] if changes else [],
        added=added,
        dropped=dropped,
        code=word_diffs(changes.code) if changes else [],
        faults=faults,
        notes=[each.message for each in remarks if each.level == "note"],
        cases=cases,
        paging=paging,
        from_observations=any("origin" in case.metadata for case in suite.cases),
    )


def approve(visit: Visit) -> Response:
    """`replacing` is what the reviewer saw it against, so that another approval meanwhile is not overwritten."""
    registry, number = visit.registry, visit.version("v") or 0
    registry.approve_suite(registry.read_suite(visit.name, number), replacing=visit.version("replacing"))
    return go_to("suite", visit.name, v=number, done="approved")


PAGES = [Page("GET", "/suite/{name:path}", review), Page("POST", "/suite/{name:path}", approve)]
