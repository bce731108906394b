"""Which suites a change affects, and how its base is found."""

import re
import shlex
import subprocess

import pytest

from tests.project import CASES

TOOL = {"description": "Looks an order up.", "parameters": {"type": "object", "properties": {}}}


def ran(repo, *words, code=0):
    return {each["name"]: each["why"] for each in repo.json("check", *words, code=code)["suites"] if each["gate"]}


@pytest.fixture
def three(repo, model):
    repo.write("tools/lookup.yaml", TOOL)
    repo.write("fragments/outer.md", '{% include "tone" %}')
    repo.write("fragments/tone.md", "Be kind.")
    repo.prompt('{% include "outer" %}', "sales", "prompts/sales.yaml")
    repo.prompt("", "orders", "prompts/team/orders.yaml", tools=["lookup"])
    for name in ("sales", "orders"):
        repo.suite(["c0"], name=name, file=f"evals/{name}.yaml")
    repo.start(cases=["c0"])
    return repo


def test_nothing_affected_makes_no_call_and_needs_no_key(three, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert three.run("check").out.startswith("Nothing to check: the change affects no suite, compared with main.")
    three.write("README.md", "Words.")
    three.write("tools/unused.yaml", TOOL)
    three.write("prompts/support.yaml", "# A comment.\n" + (three.root / "prompts/support.yaml").read_text())
    assert three.json("check")["outcome"] == "unaffected"
    assert not model.calls
    assert not (three.root / ".prompts").exists()


def test_each_kind_of_change_runs_only_the_suites_that_it_reaches(three):
    edits = [
        (lambda: three.write("fragments/tone.md", "Be brief."), {"sales": ["messages changed"]}),
        (
            lambda: three.write("tools/lookup.yaml", TOOL | {"description": "Finds."}),
            {"orders": ["tools.lookup.description changed"]},
        ),
        (lambda: three.prompt(params={"temperature": 1}), {"support": ["params.temperature changed"]}),
        (lambda: three.prompt(model="openai:gpt-4o"), {"support": ["model changed"]}),
    ]
    for edit, expected in edits:
        edit()
        assert ran(three) == expected
        three.git("restore", ".")


def test_all_run_when_it_cannot_tell_or_is_told_to(three):
    assert list(ran(three, "--all", "sales")) == list(ran(three, "--all", "prompts/sales.yaml")) == ["sales"]
    assert "Did you mean 'sales'" in three.run("check", "sails", code=2).err
    three.write("prompts.yaml", "registry: sqlite:///.prompts/other.db")
    assert sorted(ran(three)) == ["orders", "sales", "support"]


def test_a_broken_file_is_bad_input_and_other_suites_still_run(three):
    three.git("rm", "tools/lookup.yaml")
    three.prompt("reworded")
    report = three.json("check", code=2)
    assert [(each["name"], each["outcome"]) for each in report["suites"]] == [
        ("orders", "invalid"),
        ("support", "passed"),
    ]
    assert "there is no tool 'lookup'" in report["suites"][0]["errors"][0]


def test_a_new_prompt_must_meet_its_own_threshold(repo, model):
    repo.start()
    repo.prompt("c0", "sales", "prompts/sales.yaml")
    assert "sales changed, and has no suite to check it" in repo.run("check").out
    repo.suite(name="sales", file="evals/sales.yaml", gate={"threshold": 0.95})
    assert "main has no rules for it" in repo.run("check", code=1).out
    repo.prompt("", "sales", "prompts/sales.yaml")
    assert ran(repo) == {"sales": ["the prompt is new"]}
    repo.suite(name="sales", file="evals/sales.yaml", gate={"threshold": None})
    assert "needs a threshold" in repo.run("check", code=2).out


def test_shared_boilerplate_makes_no_rename_and_a_nested_project_is_named(repo, model):
    repo.start("You are a helpful assistant. Give the sentiment.")
    repo.git("rm", "-r", "prompts", "evals")
    repo.prompt("You are a helpful assistant. Translate c0 for us.", "translate", "prompts/translate.yaml")
    repo.suite(["other"], name="translate", file="evals/translate.yaml")
    assert ran(repo) == {"translate": ["the prompt is new"]}
    repo.run("init", "service")
    assert "Check it there: cd service/" in repo.run("check").out


@pytest.mark.parametrize("cases", [CASES[1:], ["other"], None])
def test_a_rename_sheds_no_rules(repo, model, cases):
    repo.start()
    repo.git("rm", "-r", "prompts", "evals")
    repo.prompt("c0", "helpdesk", "prompts/helpdesk.yaml")
    if cases:
        repo.suite(cases, name="helpdesk", file="evals/helpdesk.yaml")
    out = repo.run("check", code=1).out
    assert "the prompt support is renamed" in out
    assert "prompts check helpdesk --base main --case c0" in out


def test_a_plain_rename_or_deletion_makes_no_call(three, model):
    three.git("rm", "prompts/support.yaml", "evals/support.yaml", "prompts/sales.yaml", "evals/sales.yaml")
    three.prompt("", "helpdesk", "prompts/helpdesk.yaml")
    three.suite(["c0"], name="helpdesk", file="evals/helpdesk.yaml")
    assert {each["name"]: each["review"] for each in three.json("check")["suites"]} == {
        "helpdesk": ["the prompt support is renamed, and its rules still apply"],
        "sales": ["the prompt is deleted, with its suite"],
    }
    assert not model.calls


@pytest.mark.parametrize("run_from", [".", "a service", "a service/prompts"])
def test_a_project_in_a_subfolder(repo, model, monkeypatch, run_from):
    top, repo.root = repo.root, repo.root / "a service"
    (top / "prompts.yaml").unlink()
    repo.write("prompts.yaml", "")
    repo.write("../shared/c0.txt", "c0")
    repo.write("../.gitattributes", "* export-ignore\n")
    repo.start(tests=[{"id": "c0", "vars": {"q": "file://../../shared/c0.txt"}}])
    repo.prompt("c0")
    repo.write("../shared/c0.txt", "easy")
    monkeypatch.chdir(top / run_from)
    assert 'var q: "c0" -> "easy"' in repo.run("check", code=1).out


def test_a_project_that_the_change_moves_keeps_its_rules(repo, model, monkeypatch):
    repo.start()
    (moved := repo.root / "service").mkdir()
    repo.git("mv", "prompts", "evals", "prompts.yaml", "service")
    repo.root = moved
    monkeypatch.chdir(moved)
    repo.prompt("c0")
    repo.suite(CASES[1:])
    assert "c0: case dropped" in repo.run("check", code=1).out


def test_a_prompt_kept_beside_the_application(repo, model):
    repo.prompt(file="app/prompts/support.yaml")
    repo.suite()
    repo.branch()
    repo.prompt("c0", file="app/prompts/support.yaml")
    repo.run("check", code=1)


def test_suites_behind_a_link_or_in_a_submodule_come_from_the_base(repo, model, tmp_path_factory):
    (shared := tmp_path_factory.mktemp("shared") / "cases.yaml").write_text("- {id: c0, vars: {q: c0}}\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "cases"]):
        repo.git("-C", str(shared.parent), *words)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(shared.parent), "vendor")
    (repo.root / "evals").mkdir()
    (repo.root / "evals/cases.yaml").symlink_to("../vendor/cases.yaml")
    repo.start(tests="file://cases.yaml")
    repo.prompt("c0")
    repo.write("vendor/cases.yaml", "- {id: c1, vars: {q: c1}}\n")
    assert "c0: case dropped" in repo.run("check", code=1).out


@pytest.mark.parametrize("options", [["--depth=1"], ["--depth=1", "--no-single-branch"], ["--single-branch"]])
def test_a_clone_without_the_base_names_the_command_that_fetches_it(
    repo, model, monkeypatch, tmp_path_factory, options
):
    repo.start()
    repo.prompt("c0")
    repo.commit()
    repo.git("clone", *options, f"file://{repo.root}", str(clone := tmp_path_factory.mktemp("clone")))
    monkeypatch.chdir(clone)
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    [command] = re.findall(r"git fetch .*", repo.run("check", code=2).err)
    subprocess.run(shlex.split(command), check=True, capture_output=True)
    assert repo.json("check", code=1)["base"] == "origin/main"
    monkeypatch.delenv("GITHUB_BASE_REF")
    assert repo.json("check", code=1)["base"] == "origin/main"


def test_without_a_base_or_a_suite_it_never_passes(repo, model, monkeypatch, tmp_path_factory):
    assert "no commit yet" in repo.run("check", code=2).err
    repo.branch()
    assert "There is no suite under" in repo.run("check", code=2).err
    assert "git fetch origin +refs/heads/dev:refs/remotes/origin/dev" in repo.run("check", "--base", "dev", code=2).err
    repo.run("check", "--base=--output=written", code=2)
    assert not (repo.root / "written").exists()
    monkeypatch.chdir(tmp_path_factory.mktemp("plain"))
    assert "needs a git repository" in repo.run("check", code=2).err


def test_a_base_whose_suite_is_broken_is_repaired_first(repo, model):
    repo.start(gate={"threshhold": 1})
    repo.suite()
    repo.run("check")
    repo.prompt("reworded")
    assert "The rules on main cannot be read: main:evals/support.yaml:" in repo.run("check", code=2).out


def test_an_absolute_link_into_the_repository_leads_to_the_bases_file(repo, model):
    repo.prompt(file="shared/support.yaml")
    repo.write("prompts/other.md", "Words.")
    (repo.root / "prompts/support.yaml").symlink_to(repo.root / "shared/support.yaml")
    repo.suite()
    repo.branch()
    repo.prompt("c0", file="shared/support.yaml")
    repo.run("check", code=1)
