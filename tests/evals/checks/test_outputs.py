import subprocess
import sys
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from promptward_evals import check
from tests.fake_model import error, follows_instructions
from tests.project import CASES

HOSTILE = "</details>|`<img/src=x>`[a](b)@team"


def junit(repo, code):
    repo.run("check", "--junit", "out/junit.xml", code=code)
    root = ElementTree.parse(repo.root / "out/junit.xml").getroot()
    results = {case.get("name"): "".join(each.tag for each in case) for case in root.iter("testcase")}
    assert int(root.get("failures")) == list(results.values()).count("failure")
    return results


def test_junit_tells_failures_from_errors(repo, model):
    repo.start("c0", cases=CASES[:3])
    repo.prompt("c0 c1 new")
    repo.suite([*CASES[:3], "new"])
    assert "cannot be written" in repo.run("check", "--junit", "prompts.yaml/junit.xml", code=2).err
    assert not model.calls
    assert junit(repo, 1) == {"(verdict)": "failure", "c0": "skipped", "c1": "failure", "c2": "", "new": "skipped"}
    repo.prompt("c1 again")
    model.answer = lambda call: error(503, "\x1b[2J") if call.case == "c2" else follows_instructions(call)
    assert junit(repo, 3) == {"(verdict)": "error", "c0": "skipped", "c1": "skipped", "c2": "error", "new": ""}


def test_markdown_keeps_users_words_as_text_and_joins_the_step_summary(repo, model, monkeypatch):
    repo.start(cases=[HOSTILE, "c1"])
    repo.prompt(HOSTILE)
    repo.suite(["c1"])
    model.answer = lambda call: f"```\n\n# {HOSTILE}\x1b[2J" if call.case in call.system else "right"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := repo.root / repo.write(".git/summary.md", "Earlier.\n")))
    repo.run("check", "--markdown", "report.md", "--hand-off", HOSTILE, code=1)
    text = (repo.root / "report.md").read_text()
    assert summary.read_text() == f"Earlier.\n\n{text}"
    assert "| `support` | failed | 50% | 100% | -50.0 (" in text
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "&lt;img/src=x&gt;" in html
    assert not any(each in html for each in ("<img", "<a ", "\x1b"))
    assert html.count("<details>") == html.count("</details>") == 2


def test_the_library_returns_the_report(repo, model):
    repo.start()
    repo.prompt("c1")
    report = check("support", base="main")
    assert (report.outcome, report.exit_code, report.suites[0].regressions[0].case) == ("refused", 1, "c1")


def test_a_suite_runs_as_a_pytest_test(sqlite, model):
    for name, fails in (("good", "c0"), ("bad", "c0 c1"), ("down", "outage")):
        sqlite.prompt(fails, name, f"prompts/{name}.yaml")
        sqlite.suite(CASES[:3], name=name, file=f"evals/{name}.yaml")
    model.answer = lambda call: error(503) if "outage" in call.system else follows_instructions(call)
    tests = "".join(f"def test_{name}(): assert_suite_passes('{name}')\n" for name in ("good", "bad", "down"))
    sqlite.write("test_prompts.py", f"from promptward_evals.testing import assert_suite_passes\n{tests}")
    out = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_prompts.py"], capture_output=True, text=True
    ).stdout
    assert "2 failed, 1 passed" in out
    assert "AssertionError: bad fails its suite." in out
    assert "Unavailable: No verdict on down." in out
