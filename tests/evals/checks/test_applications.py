"""Changes that reach a suite through its application. Each side runs its own tree's code."""

import sys

import pytest

from tests.evals.acting.agents import copy_example, shop_assistant

# Each sample starts a process.
pytestmark = pytest.mark.slow

APP = """\
from pathlib import Path
from promptward import Client
import helpers

def answer(q):
    Client().get("support")
    return helpers.tidy({result})
"""
HELPERS = "def tidy(text):\n    return text.strip()\n"


def start(repo, result="'right'", **keys):
    repo.write("app.py", APP.format(result=result))
    repo.write("helpers.py", HELPERS)
    repo.start(cases=["c0"], **{"target": "app.py:answer"} | keys)


def why(repo, code):
    [suite] = repo.json("check", code=code)["suites"]
    return suite["why"]


def test_a_change_to_imported_code_is_compared_with_the_bases_code(repo):
    start(repo)
    repo.write("unrelated.py", "x = 1\n")
    repo.write("README.md", "Words.")
    assert repo.json("check")["outcome"] == "unaffected"
    repo.write("helpers.py", HELPERS.replace("strip", "upper"))
    out = repo.run("check", code=1).out
    assert "helpers.py changed\n\nRegressions:\nc0 (passed 0/3, base 3/3): equals: expected the output to equal" in out
    assert "+    return text.upper()" in repo.json("check", "--hand-off", "stuck", code=1)["hand_off_text"]


def test_a_watched_file_is_compared_even_when_the_change_stops_watching_it(repo):
    repo.write("handbook/answer.txt", "right")
    repo.write(".gitignore", "handbook/index/\n")
    repo.write("handbook/index/built.txt", "")
    start(
        repo,
        "Path('handbook/answer.txt').read_text() + Path('handbook/index/built.txt').read_text()",
        watch=["handbook"],
    )
    repo.write("handbook/answer.txt", "wrong")
    repo.suite(["c0"], target="app.py:answer", watch=["handbook/*.txt", "handbook/index"])
    out = repo.run("check", code=1).out
    assert "no longer watched: handbook" in out
    assert "git ignores handbook/index/built.txt" in out


def test_a_file_that_the_code_names_counts_though_it_is_not_watched(repo):
    repo.write("data/answer.txt", "right")
    start(repo, "(Path(__file__).parent / 'data' / 'answer.txt').read_text()", watch=["helpers.py"])
    repo.write("data/answer.txt", "wrong")
    assert why(repo, 1) == ["data/answer.txt changed, which the application may use"]
    repo.write("data/answer.txt", "right\n")
    repo.run("check")


def test_any_change_may_reach_a_command_that_watches_nothing(repo):
    repo.write("run.sh", 'cat "$(dirname "$0")/answer"\n')
    repo.write("answer", "right")
    repo.start(cases=["c0"], target="sh run.sh")
    repo.write("answer", "wrong")
    assert why(repo, 1) == ["answer changed, which the application may use"]


def test_a_chain_gets_its_other_prompts_from_each_sides_files(repo):
    repo.write("prompts/rewrite_en.md", "right")
    start(repo, "Client().get('rewrite_' + 'en').render().text")
    repo.write("prompts/rewrite_en.md", "wrong")
    assert why(repo, 1) == ["rewrite_en changed, which the application may fetch"]


def test_a_target_may_move(repo):
    start(repo)
    repo.git("mv", "app.py", "main.py")
    repo.suite(["c0"], target="main.py:answer")
    assert 'target.python: "app.py:answer" -> "main.py:answer"' in repo.run("check").out


@pytest.mark.parametrize("target", ["app.py:answer", f"{sys.executable} app.py"])
def test_the_base_imports_its_own_copy_of_a_folder_on_the_python_path(repo, monkeypatch, target):
    repo.write("app.py", APP.format(result="'right'") + "if __name__ == '__main__': print(answer(''))")
    repo.write("lib/helpers.py", HELPERS)
    repo.start(cases=["c0"], target=target, gate={"repeats": 1})
    monkeypatch.setenv("PYTHONPATH", str(repo.root / "lib"))
    repo.write("lib/helpers.py", HELPERS.replace("strip", "upper"))
    assert why(repo, 1) == ["lib/helpers.py changed"]


def test_a_base_that_would_import_the_working_trees_code_is_refused(repo):
    repo.write("app.py", f"import sys; sys.path.append('{repo.root}/lib')\n" + APP.format(result="'right'"))
    repo.write("lib/helpers.py", HELPERS)
    repo.start(cases=["c0"], target="app.py:answer")
    repo.write("lib/helpers.py", HELPERS.replace("strip", "upper"))
    assert "both sides would run the change" in repo.run("check", code=2).out


@pytest.mark.node
def test_the_base_gets_its_own_copy_of_a_workspace_package(repo):
    repo.write(".gitignore", "node_modules\n")
    repo.write("app.js", "console.log(require('@acme/core') + require('other'))")
    repo.write("packages/core/index.js", "module.exports = 'right'")
    repo.write("node_modules/other/index.js", "module.exports = ''")
    (repo.root / "node_modules/@acme").mkdir()
    (repo.root / "node_modules/@acme/core").symlink_to("../../packages/core")
    repo.start(cases=["c0"], target="node app.js", watch=["packages"])
    repo.write("packages/core/index.js", "module.exports = 'wrong'")
    assert why(repo, 1) == ["packages/core/index.js changed"]


def test_a_relative_import_needs_no_init_file(repo):
    repo.write("shop/main.py", APP.format(result="'right'").replace("import helpers", "from . import helpers"))
    repo.write("shop/helpers.py", HELPERS)
    repo.start(cases=["c0"], target="shop/main.py:answer")
    repo.write("shop/helpers.py", HELPERS.replace("strip", "upper"))
    assert why(repo, 1) == ["shop/helpers.py changed"]


@pytest.mark.slow
def test_a_crash_on_one_case_is_a_regression_and_its_repair_passes(repo):
    crashing = APP.format(result="{'c0': 'right'}[q]")
    repo.write("app.py", APP.format(result="'right'"))
    repo.write("helpers.py", HELPERS)
    repo.start(cases=["c0", "c1"], target="app.py:answer", gate={"repeats": 1})
    repo.write("app.py", crashing)
    out = repo.run("check", "-j", 32, code=1).out
    assert 'c1 (never answered)\n  base: "right"\n  now: "(the target failed: KeyError' in out
    repo.branch("repair")
    repo.write("app.py", APP.format(result="'right'"))
    assert "the base never answers c1" in repo.run("check", "--base", "feature").out
    repo.run("check", "--base", "feature", "--case", "c1")
    repo.write("app.py", f"import removed_dependency\n{crashing}")
    repo.commit()
    repo.write("app.py", APP.format(result="'right'"))
    assert "On the base: The target app.py:answer cannot be loaded" in repo.run("check", "--base", "HEAD").out


def test_a_stored_baseline_lapses_with_a_file_that_the_application_may_use(repo):
    repo.write("tools/c0", "wrong")
    repo.write("tools/c1", "right")
    repo.write("run.sh", 'cat "$(dirname "$0")/tools/$(grep -o "c[01]" | head -n 1)"')
    repo.prompt()
    repo.suite(["c0", "c1"], target="sh run.sh")
    repo.run("baseline", "update")
    repo.write("tools/c0", "right")
    repo.branch()
    repo.write("tools/c0", "wrong")
    assert "its fingerprint differs in: application" in repo.run("check", code=1).out


def test_a_tool_function_comes_from_the_base_and_its_imports_from_each_side(repo, model):
    copy_example(repo, "agent")
    model.answer = shop_assistant
    repo.write("backend.py", (repo.root / "evals/shop.py").read_text())
    repo.write("evals/shop.py", "from backend import call_tool\n")
    repo.branch()
    repo.write("backend.py", "def call_tool(name, arguments, context):\n    raise LookupError('no such order')\n")
    assert why(repo, 1) == ["backend.py changed"]


def test_the_base_can_ask_git_and_failing_to_start_for_another_reason_is_no_pass(repo, model):
    repo.write(
        "helpers.py",
        f"import subprocess\nsubprocess.check_output(['git', '-C', __file__[:-10], 'rev-parse', 'HEAD'])\n{HELPERS}",
    )
    repo.write("app.py", APP.format(result="Client().get('support').digest"))
    repo.start(cases=["c0"], target="app.py:answer", defaultTest={"assert": [{"type": "regex", "value": "."}]})
    repo.prompt("reworded")
    assert repo.json("check")["suites"][0]["review"] == []
    repo.write("helpers.py", f"assert __file__.startswith('{repo.root}')\n{HELPERS}")
    repo.commit()
    repo.prompt("reworded again")
    assert "On the base, in a temporary checkout" in repo.run("check", "--base", "HEAD", code=2).out
