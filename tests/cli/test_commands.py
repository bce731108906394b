import os
import pty
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

PROMPTS = str(Path(sys.executable).with_name("prompts"))


def test_render(sqlite):
    sqlite.run("push", sqlite.write("p.yaml", {"template": "{{ a }}|{{ b | join(',') }}", "model": "openai:m"}))
    values = ("--vars", sqlite.write("values.yaml", {"a": "unused", "b": [1, 2]}), "--var", "a=x=007")
    assert sqlite.run("render", "p", "v1", *values).out == "x=007|1,2\n"
    assert sqlite.json("render", "p", "v1", *values)["messages"] == [{"role": "user", "content": "x=007|1,2"}]
    sqlite.push("a")
    assert sqlite.run("render", "support", "v1", "--var", "q=hi").out == "[system]\nfail a\n\n[user]\nhi\n"


def test_the_registry_is_found_upwards_and_the_environment_wins(sqlite, monkeypatch):
    sqlite.push()
    assert (sqlite.root / ".prompts/.gitignore").read_text() == "*\n"
    monkeypatch.chdir(sqlite.root / "prompts")
    assert "support" in sqlite.run("list").out
    sqlite.write("prompts.yaml", "registry: sqlite:///data/team.db")
    sqlite.run("push", "support.yaml")
    assert (sqlite.root / "data/team.db").exists()
    monkeypatch.setenv("PROMPTS_URL", "sqlite:///third.db")
    assert sqlite.json("list") == []
    monkeypatch.delenv("PROMPTS_URL")
    sqlite.write("prompts.yaml", "registy: x")
    assert "Did you mean 'registry'?" in sqlite.run("list", code=2).err


def test_an_unreachable_registry_exits_3_and_shows_no_password(sqlite, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/db"
        for url, code in [
            (f"postgresql://me:hunter2@{address}", 3),
            (f"postgres://me@{address}?password=hunter2", 3),
            (f"postgresql://me:a@hunter2@{address}", 2),
            (f"mysql://me:hunter2@{address}", 2),
        ]:
            monkeypatch.setenv("PROMPTS_URL", url)
            assert "hunter2" not in sqlite.run("get", "support", code=code).err


def test_a_file_that_is_no_database_is_left_alone(sqlite):
    file = sqlite.write(".prompts/registry.db", "my notes, " * 100)
    assert "not a database" in sqlite.run("push", sqlite.write("p.yaml", {"template": "x"}), code=3).err
    assert (sqlite.root / file).read_text() == "my notes, " * 100


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("prompts prom", "promote"), ("prompts get su", "support"), ("prompts promote support v", "v1")],
)
def test_shell_completion(sqlite, typed, offered):
    sqlite.push()
    shell = {"_PROMPTS_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert subprocess.check_output([PROMPTS], env=os.environ | shell, text=True).split() == [offered]


def on_a_terminal(*words, typed=b""):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([PROMPTS, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    return process.returncode, screen.decode()


def test_on_a_terminal_approval_asks_and_a_run_shows_a_bar(sqlite, model):
    sqlite.push()
    assert on_a_terminal("suite", "approve", sqlite.suite(), typed=b"n\n")[0] == 1
    assert sqlite.json("list", "--kind", "suite") == []
    assert on_a_terminal("suite", "approve", sqlite.suite(), typed=b"y\n")[0] == 0
    code, screen = on_a_terminal("promote", "support", "v1")
    assert (code, "30/30" in screen) == (0, True)


def test_a_closed_pipe_is_not_a_refusal(sqlite):
    sqlite.run("push", sqlite.write("p.yaml", {"template": "x" * 900_000}))
    with sqlite.spawn("get", "p", "v1") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gets_one_line(sqlite):
    sqlite.push()
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([PROMPTS, "get", "support", "v1"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)


def test_a_project_in_another_folder_gets_no_second_registry(sqlite):
    (sqlite.root / "prompts.yaml").unlink()
    assert "  cd 'my app'\n" in sqlite.run("init", "my app").out
    assert "Run the command there" in sqlite.run("push", "my app/prompts/support.yaml", code=2).err


def test_one_version_or_file_is_compared_with_production(sqlite, model):
    def sides(*words):
        result = sqlite.json("diff", *words)
        return result["from"], result["to"]

    sqlite.approve(), sqlite.release(), sqlite.push("b"), sqlite.push("c")
    file = "prompts/support.yaml"
    assert [sides("support"), sides("support", "v2"), sides("support", file), sides(file)] == [
        (1, 3),
        (1, 2),
        (1, None),
        (1, None),
    ]
    assert "fail c" in sqlite.run("render", file, "--var", "q=x").out
    sqlite.run("push", sqlite.write("tools/find.yaml", {"description": "Old"}))
    assert (
        "+New"
        in sqlite.run("diff", "find", sqlite.write("tools/find.yaml", {"description": "New"}), "--kind", "tool").out
    )


def test_suite_commands_notice_an_edited_file_and_an_unknown_prompt(sqlite):
    sqlite.push(), sqlite.approve()
    file = sqlite.suite(gate={"threshold": 0.1})
    assert "evals/support.yaml differs" in sqlite.run("suite", "diff", "support").err
    assert "0.5 -> 0.1" in sqlite.run("suite", "diff", "support", file).out
    assert "Did you mean 'support'?" in sqlite.approve(name="suport").err
