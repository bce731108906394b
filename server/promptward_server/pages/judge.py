"""Labelling stored outputs without seeing the judge's grades, then reading where the two disagree."""

from collections import Counter
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response

from promptward.errors import InvalidInput, NotFound
from promptward.files.reading import parse_json_body
from promptward.results.examples import Example
from promptward.wire import encode
from promptward_evals.judge.labelling import Labelling
from promptward_evals.reports.judge import example_parts, labels_line
from promptward_server.pages.editor import approved_suite
from promptward_server.pages.visits import Page, Visit, go_to

_AT_ONCE = 20
_CHOICES = {"pass": True, "fail": False, "skip": None}


def _labelling(visit: Visit) -> Labelling | None:
    """For the approved suite, or else for the latest, which may be the first to have a judge."""
    registry, name = visit.registry, visit.name
    registry.list_versions(name, most=0)
    suite = approved_suite(registry, name)
    if not (suite and suite.judged_cases):
        with suppress(NotFound):
            suite = registry.read_suite(name)
    return Labelling(suite, registry) if suite and suite.judged_cases else None


def to_label(visit: Visit) -> Response:
    if not (own := _labelling(visit)):
        return visit.show("no_judge.html", name=visit.name)
    kinds = Counter(each.passed for each in own.labels())
    return visit.show(
        "judge.html",
        name=visit.name,
        standing=own.suite.standing,
        totals=labels_line(kinds[True], kinds[False]),
        cards=[
            (each, example_parts(each, own.case_of(each)), encode(each.body()).decode())
            for each in own.to_label(_AT_ONCE)
        ],
    )


def label(visit: Visit) -> Response:
    """The form carries the whole example, since the draw that it came from weights its label."""
    try:
        example = TypeAdapter(Example).validate_python(parse_json_body(visit.text("example").encode()))
        choice, _ = _CHOICES[visit.text("label")], example.key
    except (ValidationError, LookupError, TypeError, AttributeError, StopIteration) as error:
        raise InvalidInput("That is not an output with a label.") from error
    visit.registry.label_outputs(visit.name, [(example, choice)])
    return Response(status_code=204) if visit.wants_a_part else go_to("judge", visit.name)


def disagreements(visit: Visit) -> Response:
    if not (own := _labelling(visit)):
        return visit.show("no_judge.html", name=visit.name)
    judged = visit.registry.judged_labels(own.suite)
    shown, paging = visit.page_of([each for each in judged if each.disagrees])
    return visit.show(
        "disagreements.html",
        name=visit.name,
        standing=own.suite.standing,
        counts=Counter((each.label.passed, each.verdict) for each in judged),
        labelled=len(judged),
        cards=[(each, example_parts(each.label.example, own.case_of(each.label.example))) for each in shown],
        paging=paging,
    )


PAGES = [
    Page("GET", "/judge/{name:path}", to_label),
    Page("POST", "/judge/{name:path}", label),
    Page("GET", "/disagreements/{name:path}", disagreements),
]
