import inspect
import os
from datetime import UTC, datetime

import pytest

from promptward import Refused
from promptward.registry import Registry


@pytest.fixture
def three_releases(project, model):
    project.approve()
    for fails in ("c0 c1", "c0", ""):
        project.release(fails)
    model.calls.clear()
    return project


def test_an_unprotected_label_moves_freely_and_names_the_registry(project):
    project.push("a"), project.push("b")
    assert (
        os.environ.get("PROMPTS_URL", project.url).rpartition("/")[2]
        in project.run("label", "support", "staging", "v1").out
    )
    project.run("label", "support", "staging", "v2", "--reason", "try it")
    assert "Nothing to do" in project.run("label", "support", "staging", "v2").out
    assert project.json("get", "support", "--label", "staging")["version"] == 2
    project.run("label", "support", "staging", "--remove")
    project.run("get", "support", "--label", "staging", code=2)
    moves = [(e["action"], e["from_version"], e["to_version"], e["reason"]) for e in project.json("history", "support")]
    assert moves == [("set", None, 1, ""), ("set", 1, 2, "try it"), ("remove", 2, None, "")]


@pytest.mark.parametrize("label", ["2", "v2", "V2", "latest", "Production", "a b", "production "])
def test_a_label_that_would_mislead_is_refused(sqlite, label):
    sqlite.push()
    sqlite.run("label", "support", label, "v1", code=2)
    assert sqlite.json("history", "support") == []


def test_a_protected_label_cannot_be_set_or_removed(three_releases):
    project = three_releases
    assert "prompts promote support v1" in project.run("label", "support", "production", "v1", code=1).err
    project.run("label", "support", "production", "--remove", code=1)
    project.run("promote", "support", "v1", "--force", code=2)
    assert project.json("protect", "eu") == ["eu", "production"]
    project.run("label", "support", "eu", "v1", code=1)
    project.run("promote", "support", "v1", "--label", "eu")
    assert project.json("list")[0]["labels"] == {"eu": 1, "production": 3}


def test_rollback_goes_further_back_and_needs_no_model(three_releases, model, monkeypatch):
    project = three_releases
    monkeypatch.delenv("OPENAI_API_KEY")
    assert [project.json("rollback", "support")["version"] for _ in range(2)] == [2, 1]
    assert "no version before v1" in project.run("rollback", "support", code=1).err
    assert (project.live(), model.calls) == (1, [])


def test_two_responders_roll_back_once(three_releases):
    project = three_releases
    responders = [project.spawn("rollback", "support", "--from", "v3") for _ in range(2)]
    said = sorted(responder.communicate()[0].split()[0] for responder in responders)
    assert (said, [responder.returncode for responder in responders]) == (["Nothing", "Rolled"], [0, 0])
    assert project.live() == 2


def test_rollback_never_moves_forward(three_releases):
    project = three_releases
    assert "never held" in project.run("rollback", "support", "--to", project.push("c5"), code=1).err
    project.run("rollback", "support", "--to", "v1")
    for version in ("v2", "v3"):
        assert "only through the gate" in project.run("rollback", "support", "--to", version, code=1).err
    assert project.live() == 1


def test_an_earlier_turn_of_a_removed_version_is_no_way_back_to_it(project):
    project.push("a"), project.push("b")
    for version in ("v1", "v2", "v1"):
        project.run("label", "support", "staging", version)
    assert project.json("rollback", "support", "--label", "staging")["version"] == 2
    project.run("rollback", "support", "--label", "staging", code=1)


def test_a_rolled_back_version_returns_only_on_new_samples(three_releases, model):
    project = three_releases
    project.run("rollback", "support")
    report = project.json("promote", "support", "v3")
    assert (report["effort"]["reused"], len(model.calls)) == (0, 80)


def test_rollback_restores_an_archived_version_and_warns_about_variables(project):
    project.push("{{ context }}"), project.push("b")
    for version in ("v1", "v2"):
        project.run("label", "support", "staging", version)
    project.run("archive", "support", "v1")
    out = project.run("rollback", "support", "--label", "staging").out
    assert "it needs the variable context" in out
    assert len(project.json("list", "support")) == 2


def test_history_says_who_why_which_verdict_and_what_was_live_when(three_releases):
    project = three_releases
    before = datetime.now(UTC).isoformat()
    project.run("rollback", "support", "--reason", "complaints")
    *_, promotion, rollback = project.json("history", "support")
    assert project.json("show", promotion["run_id"])["verdict"]["ground"] == "case_fixed"
    assert (rollback["from_version"], rollback["to_version"], rollback["reason"]) == (3, 2, "complaints")
    assert rollback["actor"]
    live = [project.json("history", "support", "--at", at) for at in ("2000-01-01", before, rollback["at"])]
    assert [[event["to_version"] for event in events] for events in live] == [[], [3], [2]]
    assert "v3" in project.run("history", "support", "--at", before).out


def test_the_library_takes_versions_as_people_write_them(project):
    project.push("a"), project.push("b")
    registry = Registry()
    assert [registry.set_label("support", "dev", version).to_version for version in ("v1", "2")] == [1, 2]
    with pytest.raises(Refused):
        registry.archive("support", "v2")
    assert registry.rollback("support", label="dev", from_version="v2", to_version="v1").version == 1
    assert registry.archive("support", "v2") == [2]
    assert list(inspect.signature(registry.rollback).parameters)[:2] == ["name", "label"]
