"""Asking for a promotion and following it; accepting an objection; rolling back; ending a canary."""

from typing import Any

from starlette.responses import Response

from promptward.content.diff import differences
from promptward.content.names import PRODUCTION
from promptward.errors import Conflict, InvalidInput, Refused
from promptward.registry import Registry
from promptward.results.runs import Run, RunLimits
from promptward.store.requests import ENDINGS
from promptward_server.pages.diffs import word_diffs
from promptward_server.pages.prompts import live_labels, way_back
from promptward_server.pages.visits import Page, Visit, go_to

# The page asks twice a second, and a worker beats once a second.
_QUIET_LOOKS = 16


def promote(visit: Visit) -> Response:
    try:
        canary = float(text) if (text := visit.text("canary").strip()) else None
    except ValueError:
        raise InvalidInput("A canary's share should be a percentage, like 10.") from None
    label = visit.text("label") or PRODUCTION
    request = visit.registry.request_promotion(
        visit.name, visit.version("v") or 0, label, reason=visit.text("reason"), canary=canary
    )
    return go_to("requests", request.id) if request else go_to("prompts", visit.name, done="live")


def is_current(registry: Registry, run: Run) -> bool:
    """Whether asking again would be the same question: the label and the approved suite are as they were."""
    events, approval = registry.history(run.name, run.terms.label), registry.current_approval(run.name)
    return (events[-1].id if events else None, approval and approval.id) == (run.terms.label_event, run.terms.approval)


def ask_again(visit: Visit) -> Response:
    """After a withheld verdict, or with a reviewer's acceptance of what this verdict objected to."""
    registry = visit.registry
    run, accepted = registry.read_run(visit.number("run")), visit.fields.getlist("accept")
    if run.kind != "promote":
        raise InvalidInput(f"Run {run.id} is no promotion.")
    if not is_current(registry, run):
        raise Conflict(f"The label or the approved suite of {run.name} changed after run {run.id}. Promote it anew.")
    if accepted and not visit.text("reason").strip():
        raise InvalidInput("Accepting needs a reason, which the history records.")
    asked = run.name, run.subjects[-1].version or 0, run.terms.label or PRODUCTION, accepted
    request = registry.request_promotion(
        *asked, visit.text("reason"), RunLimits(timeout=run.terms.timeout), run.terms.canary
    )
    return go_to("requests", request.id) if request else go_to("prompts", run.name, done="live")


def progress(visit: Visit, request_id: int | None = None) -> Response:
    state = visit.registry.read_request(request_id or visit.number("request"))
    request, last = state.request, {each.kind: each for each in state.events}
    ending = next((last[kind] for kind in ENDINGS if kind in last), None)
    if ending and ending.kind == "finished":
        run, is_one_case = ending.details["run"], request.tryout and (request.terms.cases or not request.tryout.suite)
        if request.tryout and visit.wants_a_part:
            return go_to("runs", run, "case" if is_one_case else "summary")
        return visit.show("parts/go.html", run=run) if visit.wants_a_part else go_to("runs", run)
    quiet = visit.number("quiet") + 1 if visit.text("pulse") == str(state.pulse) else 0
    values: dict[str, Any] = {
        "request": request,
        "ending": ending,
        "step": last["progress"].details if "progress" in last else None,
        "notes": [each.details["message"] for each in state.events if each.kind == "note"],
        "look": {"pulse": state.pulse, "quiet": quiet},
        "no_worker": quiet > _QUIET_LOOKS,
    }
    return visit.show("parts/progress.html" if visit.wants_a_part else "request.html", name=request.name, **values)


def cancel(visit: Visit) -> Response:
    visit.registry.cancel_request(visit.number("request"))
    return go_to("requests", visit.number("request"))


def confirm_rollback(visit: Visit) -> Response:
    registry, name, label = visit.registry, visit.name, visit.text("label") or PRODUCTION
    events = registry.history(name)
    if not (live := live_labels(events).get(label)):
        raise Refused(f"{name} has no version on {label[:80]}.")
    leaving = visit.version("from") or live.canary_version or live.to_version
    if leaving not in (live.canary_version, live.to_version):
        return go_to("prompts", name, done="gone")
    is_a_canary = leaving == live.canary_version
    if not (choices := [live.to_version] if is_a_canary else way_back(events, label)):
        raise Refused(f"{name} has no version before v{leaving} on {label} to go back to.")
    target = visit.version("to") if visit.version("to") in choices else choices[0]
    now, then = (registry.fetch(name, version=each).prompt for each in (leaving, target))
    return visit.show(
        "rollback.html",
        name=name,
        live=live,
        leaving=leaving,
        target=target,
        choices=choices,
        is_a_canary=is_a_canary,
        is_protected=label in registry.list_protected(),
        warnings=() if is_a_canary else then.breaks_callers_of(now),
        diffs=word_diffs(differences(now.body(), then.body())),
    )


def roll_back(visit: Visit) -> Response:
    """It names both versions, so a second click or a second responder moves nothing more."""
    if not (leaving := visit.version("from")):
        raise InvalidInput("A rollback names the version that it leaves.")
    registry, name, label = visit.registry, visit.name, visit.text("label") or PRODUCTION
    done = registry.rollback(
        name, label=label, from_version=leaving, to_version=visit.version("to"), reason=visit.text("reason")
    )
    return go_to(
        "prompts", name, done="gone" if not done.event else "aborted" if done.event.action == "abort" else "rolled-back"
    )


def finish_canary(visit: Visit) -> Response:
    registry, name, label = visit.registry, visit.name, visit.text("label") or PRODUCTION
    live = live_labels(registry.history(name)).get(label)
    if live and live.canary_version not in (None, visit.version("v")):
        raise Conflict(f"The canary is now v{live.canary_version}, so nothing was done.")
    registry.finish_canary(name, label)
    return go_to("prompts", name, done="finished")


PAGES = [
    Page("POST", "/promote/{name:path}", promote),
    Page("POST", "/runs/{run}/again", ask_again),
    Page("GET", "/requests/{request}", progress),
    Page("POST", "/requests/{request}/cancel", cancel),
    Page("GET", "/rollback/{name:path}", confirm_rollback),
    Page("POST", "/rollback/{name:path}", roll_back),
    Page("POST", "/finish-canary/{name:path}", finish_canary),
]
