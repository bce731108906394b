"""The manual's examples, run as written."""

import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from promptward.content.monitor import MonitorSettings
from promptward_evals import load_suite
from tests.evals.acting.agents import copy_example, shop_assistant
from tests.evals.judge import judging

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def write_files(project, *pages):
    for block in (block for page in pages for block in blocks(page, "(?:yaml|text|python)")):
        heading, content = block.split("\n", 1)
        project.write(heading.removeprefix("# "), content)


def run_commands(project, block):
    for line in block.splitlines():
        project.run(*shlex.split(line, comments=True)[1:], *["--yes"] * (" approve " in line))


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_command_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/generate_commands.py"], text=True)
    assert generated == (ROOT / "docs/commands.md").read_text(), "run: make docs"


def test_the_readmes_first_project(sqlite):
    run_commands(sqlite, blocks("README.md", "sh")[-1])
    assert "Answer from this context only: Refunds" in run_python(blocks("README.md", "python")[0])


def test_the_manuals_project(sqlite, model):
    model.answer = lambda call: call.system
    write_files(sqlite, "docs/prompts.md", "docs/suites.md", "docs/assertions.md")
    suite = (sqlite.root / "evals/support.yaml").read_text()
    with_grader = suite.replace("as an AI}", "as an AI}, {type: python, value: 'file://grader.py'}")
    sqlite.run("suite", "approve", sqlite.write("evals/support.yaml", with_grader), "--yes")
    sqlite.write("evals/support.yaml", suite)
    assert (
        sqlite.json("eval", "support", "prompts/support.yaml", "--suite", "evals/shapes.yaml")["columns"][0][
            "pass_rate"
        ]
        == 1
    )
    [client], [release] = blocks("docs/client.md", "python"), blocks("docs/python.md", "python")
    assert run_python(release) == "[1.0]\n"
    run_python(client)
    assert model.calls[-1].system.startswith("Be brief and kind. Answer")
    sqlite.write("fragments/tone.md", "Be warm.")
    assert sqlite.run("push", "prompts/support.yaml").out == "support v2\n"
    for page in ("docs/suites.md", "docs/runs.md", "docs/registry.md"):
        for block in blocks(page, "sh"):
            run_commands(sqlite, block)


def test_the_manuals_judge_and_probes(sqlite, model, monkeypatch):
    def answer(call):
        if not judging.is_judge(call):
            return f"{'rude' if (number := next(numbers)) % 2 else 'kind'} {number}"
        rude = "rude" in judging.graded(call)
        return json.dumps({"score": 1 if rude else 5}) if "Criterion:" in call.case else judging.verdict(not rude)

    class Person:
        def readline(self):
            return "f" if "| rude" in sqlite._capsys.readouterr().err else "p"

    numbers, model.answer = itertools.count(), answer
    monkeypatch.setattr("sys.stdin", Person())
    write_files(sqlite, "docs/prompts.md", "docs/suites.md", "docs/judge.md")
    sqlite.run("push", "prompts/support.yaml")
    sqlite.run("eval", "support", "--suite", "evals/judged.yaml", "--repeat", 80)
    for page in ("docs/judge.md", "docs/adversarial.md"):
        run_commands(sqlite, blocks(page, "sh")[0])
    assert "calibrated" in sqlite.run("suite", "show", "support").out.split()
    assert "0 errors" in sqlite.run("lint", "support").out


def test_the_manuals_monitoring(sqlite, model):
    run_commands(sqlite, blocks("README.md", "sh")[-1])
    run_python(blocks("docs/monitoring.md", "python")[0])
    run_commands(sqlite, blocks("docs/monitoring.md", "sh")[0])
    suite = (sqlite.root / "evals/support.yaml").read_text()
    assert "Can I return a gift?" in suite
    for page in ("docs/monitoring.md", "docs/alerts.md"):
        assert (
            load_suite(sqlite.write("evals/support.yaml", suite + blocks(page, "yaml")[0])).monitor != MonitorSettings()
        )


def test_the_manuals_agent(sqlite, model):
    copy_example(sqlite, "agent")
    model.answer = shop_assistant
    run_commands(sqlite, blocks("docs/agents.md", "sh")[0])
    sqlite.write("evals/delivered.json", '{"status": "delivered"}')
    for block in blocks("docs/agents.md", "yaml")[:1]:
        assert load_suite(sqlite.write("evals/orders.yaml", block)).agent.max_turns == 5


def test_the_manuals_check_and_wiring(repo):
    run_commands(repo, blocks("docs/ci.md", "sh")[0].replace("--pre-commit", ""))
    repo.branch()
    for block in blocks("docs/check.md", "sh"):
        run_commands(repo, block)
    assert run_python(blocks("docs/ci.md", "python")[0] + "print(test_support())") == "None\n"
    repo.write("prompts/support.yaml", {"model": "echo", "template": "{{ question }}"})
    assert "prompts check support --base main --case refund-window" in repo.run("check", code=1).out


def test_the_manuals_migration(sqlite, model, monkeypatch):
    shutil.copytree(ROOT / "tests/data/migration/typical", sqlite.root, dirs_exist_ok=True)
    monkeypatch.setenv("PROMPTFOO_PASS_RATE_THRESHOLD", "0")
    run_commands(sqlite, blocks("docs/promptfoo.md", "sh")[0])
    assert all((sqlite.root / name).is_file() for name in ("results.json", "evals/summary.yaml"))


def test_every_link_leads_to_a_page_and_a_heading():
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text(errors="replace"))
            assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings], (page, anchor)


def test_the_manuals_first_prompt(sqlite, model):
    def answer(call):
        team = "shipping" if "parcel" in call.case else "billing"
        return team if "one lower-case word" in call.system else f"The {team} team."

    model.answer, page = answer, "docs/first-prompt.md"
    files = [block.removeprefix("# ").split("\n", 1) for block in blocks(page, "yaml")]
    for written, commands in zip((files[:2], files[2:]), blocks(page, "sh"), strict=True):
        for file in written:
            sqlite.write(*file)
        run_commands(sqlite, commands)
    assert [each["to_version"] for each in sqlite.json("history", "triage")] == [1, 2, 1]
