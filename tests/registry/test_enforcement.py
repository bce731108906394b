"""What the registry guarantees, whatever its callers do."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from promptward import Conflict, InvalidInput
from promptward.errors import Forbidden
from promptward.gate.evidence import Slot
from promptward.registry import Actor, Registry, Role
from promptward.results.runs import Terms
from promptward.results.samples import Attempt, Check, Grade, Result, Transcript
from promptward.store.tables import MUTABLE, TRANSIENT, metadata
from promptward_evals import load_suite, promote
from tests.full_registry import fill_every_table
from tests.project import CASES

pytestmark = pytest.mark.on_a_database


def open_promotion(registry, version=1):
    matchup = registry.read_matchup("support", version)
    terms = Terms(60, 3, label_event=matchup.label_event, approval=matchup.approval.id)
    return registry.start_promotion("support", version, dict.fromkeys(matchup.sides, "here"), terms)


def answer_all(registry, run, passed, cases=CASES):
    slots = [Slot("candidate", case, "main", repeat) for case in cases for repeat in range(3)]
    measures = 1.0, None, None, None, datetime.now(UTC), Transcript("text")
    attempts = [Attempt(run.id, number, slot, Result.ANSWERED, *measures) for number, slot in enumerate(slots)]
    grades = [Grade(run.id, each.number, passed, 0, [Check("equals", passed, 0, "")]) for each in attempts]
    registry.record(run.id, attempts, grades)


def test_raw_sql_cannot_change_or_remove_any_row(project, model):
    fill_every_table(project, model)
    for table in set(metadata.tables.values()) - {*TRANSIENT, *MUTABLE}:
        before = project.sql(f"SELECT * FROM {table.name}")
        assert before, table.name
        column = table.columns.keys()[-1]
        statements = [f'UPDATE {table.name} SET "{column}" = "{column}"', f"DELETE FROM {table.name}"]
        if project.url.startswith("postgresql"):
            statements.append(f"TRUNCATE {table.name} CASCADE")
        for statement in statements:
            with pytest.raises(sa.exc.IntegrityError, match="append-only"):
                project.sql(statement)
        assert project.sql(f"SELECT * FROM {table.name}") == before


def test_sqlites_replace_cannot_rewrite_a_row(sqlite, model):
    sqlite.approve()
    sqlite.release()
    for table, column in [
        ("versions", "message"),
        ("label_events", "reason"),
        ("contents", "body"),
        ("attempts", "transcript"),
        ("grades", "checks"),
    ]:
        before = sqlite.sql(f"SELECT * FROM {table}")
        for keep_id in (True, False):
            names = [each.name for each in metadata.tables[table].columns if keep_id or each.name != "id"]
            values = ["'{}'" if name == column else name for name in names]
            try:
                sqlite.sql(
                    f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} FROM {table}"
                )
            except sa.exc.IntegrityError as error:
                assert "append-only" in str(error)
            assert sqlite.sql(f"SELECT * FROM {table}") == before


def test_finishing_a_promotion_without_the_samples_moves_nothing(project):
    project.approve(), project.push()
    registry = Registry()
    run = open_promotion(registry)
    answer_all(registry, run, True, CASES[:-1])
    assert registry.finish_promotion(run.id).verdict.outcome == "withheld"
    with pytest.raises(InvalidInput, match="not an open"):
        registry.finish_promotion(run.id)
    assert registry.history("support") == []


def test_a_second_reply_to_a_slot_is_dropped_with_its_grade(project):
    project.approve(required=["c0"]), project.push()
    registry = Registry()
    first, second = open_promotion(registry), open_promotion(registry)
    answer_all(registry, first, False)
    answer_all(registry, second, True)
    assert registry.finish_promotion(second.id).verdict.outcome == "refused"
    assert project.sql("SELECT count(*) FROM grades") == [(30,)]


def test_an_eval_is_no_evidence_for_a_promotion(project, model):
    project.approve(), project.push()
    run = project.json("eval", "support", "v1")["run"]
    with pytest.raises(InvalidInput):
        Registry().finish_promotion(run["id"])
    assert project.json("promote", "support", "v1")["effort"]["reused"] == 0


def test_roles_are_checked_inside_the_operations(project, model):
    project.approve(), project.release("c0"), project.push("c0 x")
    app, editor = (Registry(actor=Actor("someone", role)) for role in (Role.APP, Role.EDITOR))
    assert app.fetch("support").prompt.version == 1
    model.calls.clear()
    for forbidden in (
        lambda: app.rollback("support"),
        lambda: editor.protect("eu"),
        lambda: editor.approve_suite(load_suite("evals/support.yaml"), replacing=1),
        lambda: promote("support", 2, accept=["loss:5"], reason="why", registry=editor),
    ):
        with pytest.raises(Forbidden):
            forbidden()
    assert model.calls == []


def test_a_reviewer_approves_only_the_change_that_they_saw(project):
    project.approve()
    project.approve(gate={"threshold": 0.9})
    with pytest.raises(Conflict):
        Registry().approve_suite(load_suite(project.suite(gate={"threshold": 0.6})), replacing=1)
    assert project.json("list", "--kind", "suite") == [{"name": "support", "latest": 2, "labels": {"approved": 2}}]
