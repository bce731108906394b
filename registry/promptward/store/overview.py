"""Finding prompts, and how their versions have fared."""

import json
from dataclasses import dataclass

import sqlalchemy as sa

from promptward.content.names import Kind, check_name, check_note
from promptward.store.catalogue import Listing, list_names
from promptward.store.json_numbers import NumbersIn
from promptward.store.operation import Role, Session, operation
from promptward.store.runs import list_runs
from promptward.store.tables import contents, verdicts, versions
from promptward.store.versions import IS_ARCHIVED

_RUNS_LOOKED_AT, _VERSIONS = 500, 30


@dataclass(frozen=True)
class PassRate:
    """Rates on different versions of the `suite` cannot be compared."""

    version: int
    rate: float
    run_id: int
    suite: int
    outcome: str


@operation(Role.EDITOR)
def find_prompts(session: Session, text: str = "") -> list[Listing]:
    """Those that have every word in their name, a label or their latest version. Matches by name come first."""
    found, words = list_names.run(session), check_note(text, "search").casefold().split()[:10]
    listed = (versions.c.kind == str(Kind.PROMPT)) & ~IS_ARCHIVED
    newest = sa.select(versions.c.name, sa.func.max(versions.c.number)).where(listed).group_by(versions.c.name)
    query = sa.select(versions.c.name).join(contents, contents.c.digest == versions.c.digest)
    query = query.where(
        versions.c.kind == str(Kind.PROMPT), sa.tuple_(*versions.c["name", "number"]).in_(newest.correlate(None))
    )
    for word in words:
        # Bodies are stored as ASCII, in which only the Latin letters fold.
        spellings = {json.dumps(each)[1:-1] for each in (word, word.capitalize(), word.upper())}
        holds = (sa.cast(contents.c.body, sa.Text).icontains(each, autoescape=True) for each in spellings)
        saying = set(session.connection.scalars(query.where(sa.or_(*holds))))
        found = [
            each for each in found if each.name in saying or word in " ".join([each.name, *each.labels]).casefold()
        ]
    return sorted(found, key=lambda each: not all(word in each.name.casefold() for word in words))


@operation(Role.EDITOR)
def read_pass_rates(session: Session, name: str) -> list[PassRate]:
    """Of the most recently measured versions, oldest first: each one's last promotion, or else its last whole eval."""
    found: dict[int, PassRate] = {}
    runs = list_runs.run(session, check_name(name), _RUNS_LOOKED_AT)
    for run in sorted(runs, key=lambda run: run.kind != "promote"):
        if run.kind not in ("promote", "eval") or run.terms.cases or run.outcome in (None, "withheld"):
            continue
        sides = list(enumerate(run.subjects))[-1 if run.is_a_gate else 0 :]
        for index, subject in sides:
            if subject.version and run.suite_version and subject.version not in found and len(found) < _VERSIONS:
                # Like the gate, it leaves out a judge that is not calibrated.
                of_an_eval = [("columns", index, "code_pass_rate"), ("columns", index, "pass_rate")]
                rates = [
                    NumbersIn(verdicts.c.report)[path].as_float()
                    for path in (("verdict", "rates", "candidate"), *of_an_eval)
                ]
                query = sa.select(sa.func.coalesce(*rates)).where(verdicts.c.run_id == run.id)
                if (rate := session.connection.scalar(query)) is not None:
                    found[subject.version] = PassRate(
                        subject.version, rate, run.id, run.suite_version, str(run.outcome)
                    )
    return [found[version] for version in sorted(found)]
