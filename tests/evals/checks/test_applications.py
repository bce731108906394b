"""Changes that reach a suite through its application. Each side runs its own tree's code."""

from tests.evals.acting.agents import copy_example, shop_assistant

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
    start(repo, "(Path(__file__).parent / 'data' / 'answer.txt').read_text()")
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
    repo.write("prompts/rewrite.md", "right")
    start(repo, "Client().get('rewrite').render().text")
    repo.write("prompts/rewrite.md", "wrong")
    assert why(repo, 1) == ["rewrite changed, which the application fetches"]


def test_a_target_may_move(repo):
    start(repo)
    repo.git("mv", "app.py", "main.py")
    repo.suite(["c0"], target="main.py:answer")
    assert 'target.python: "app.py:answer" -> "main.py:answer"' in repo.run("check").out


def test_a_base_that_would_import_the_working_trees_code_is_refused(repo, monkeypatch):
    start(repo)
    (repo.root / "lib").mkdir()
    repo.git("switch", "main")
    repo.git("mv", "helpers.py", "lib")
    repo.branch("second")
    monkeypatch.setenv("PYTHONPATH", str(repo.root / "lib"))
    repo.write("lib/helpers.py", HELPERS.replace("strip", "upper"))
    assert "both sides would run the change" in repo.run("check", code=2).out


def test_a_tool_function_comes_from_the_base_and_its_imports_from_each_side(repo, model):
    copy_example(repo, "agent")
    model.answer = shop_assistant
    repo.write("backend.py", (repo.root / "evals/shop.py").read_text())
    repo.write("evals/shop.py", "from backend import call_tool\n")
    repo.branch()
    repo.write("backend.py", "def call_tool(name, arguments, context):\n    raise LookupError('no such order')\n")
    assert why(repo, 1) == ["backend.py changed"]
