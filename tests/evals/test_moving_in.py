"""`prompts import langfuse`, and the rules that every import follows."""

import json
import time

import pytest

from promptward.errors import InvalidInput
from promptward.registry import Registry
from promptward.store.imports import SourceVersion
from promptward_evals.moving_in import source
from tests.evals.stand_in_langfuse import BASIC, SECRET, standing_in

LOOKUP = {"name": "lookup", "description": "Finds.", "parameters": {"type": "object", "properties": {}}}


@pytest.fixture
def langfuse(monkeypatch):
    monkeypatch.setattr(source, "_FIRST_WAIT_SECONDS", 0.001)
    with standing_in(monkeypatch) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres", "server"])
def anywhere(request, sqlite):
    request.getfixturevalue(request.param)
    return sqlite


def bring(project, langfuse, *words, code=0):
    return project.run("import", "langfuse", langfuse.url, *words, code=code)


def labels(project, name="support"):
    return next(each["labels"] for each in project.json("list") if each["name"] == name)


def rows(project):
    return [project.sql(f"SELECT count(*) FROM {table}")[0][0] for table in ("versions", "label_events")]


def test_versions_and_labels_come_over_once(anywhere, langfuse):
    config = {"model": "gpt-4o", "temperature": 0, "tools": [{"type": "function", "function": LOOKUP}]}
    messages = [{"role": "system", "content": "Be {{tone}}"}, {"type": "placeholder", "name": "history"}]
    langfuse.add("team/support", "First {{q}}", ["production"], commitMessage="Start", createdBy="ada")
    langfuse.add("team/support", messages, ["staging"], config=config)
    said = bring(anywhere, langfuse, "--provider", "openai", "--dry-run").out
    assert "team/support: 2 new versions, production -> v1, staging -> v2\n" in said
    assert rows(anywhere) == [0, 0]

    assert bring(anywhere, langfuse, "--provider", "openai").out == said.replace(" This was a dry run.", "")
    got = anywhere.json("get", "team/support", "--label", "staging")
    assert (got["model"], got["params"]) == ("openai:gpt-4o", {"temperature": 0})
    assert (got["tools"], got["placeholders"]) == ([LOOKUP | {"version": 1}], ["history"])
    with Registry() as registry:
        first = registry.list_versions("team/support")[-1]
    assert (first.message, first.author, first.at.isoformat()) == ("Start", "ada", "2025-03-04T05:06:07+00:00")
    moves = [(each["action"], each["reason"]) for each in anywhere.json("history", "team/support")]
    assert moves == [("import", f"imported from Langfuse at {langfuse.url}")] * 2

    before = rows(anywhere)
    assert "team/support: nothing new" in bring(anywhere, langfuse, "--provider", "openai").out
    assert rows(anywhere) == before
    langfuse.add("team/support", "Third", ["production", "staging"])
    said = bring(anywhere, langfuse, "--provider", "openai").out
    assert "Skipped the label production. It is protected" in said
    assert "prompts promote team/support v3" in said
    assert labels(anywhere, "team/support") == {"production": 1, "staging": 3}


def test_repeating_undoes_nothing_that_was_done_here(sqlite, model, langfuse):
    messages = [{"role": "system", "content": "fail c0 c1 c2 c3"}, {"role": "user", "content": "{{q}}"}]
    langfuse.add("support", messages, ["production", "back", "gone", "moved", "removed"], config={"model": "openai:m"})
    bring(sqlite, langfuse)
    langfuse.add("support", "second", ["back"])
    langfuse.label("support", "gone", None)
    assert "It is gone from the source, and stays at v1" in bring(sqlite, langfuse).out
    sqlite.approve()
    assert sqlite.release() == "v3"
    sqlite.run("rollback", "support", "--label", "back")
    sqlite.run("label", "support", "moved", "v3")
    sqlite.run("label", "support", "removed", "--remove")
    report = sqlite.json("import", "langfuse", langfuse.url)["prompts"][0]
    assert [each["label"] for each in report["labels"] if each["skipped"]] == [
        *("back", "moved", "production", "removed", "gone")
    ]
    assert labels(sqlite) == {"production": 3, "back": 1, "gone": 1, "moved": 3}
    assert "it was imported with this label, and never passed its gate" in sqlite.run("rollback", "support").out


def test_any_protected_label_is_set_only_once_and_never_on_an_archived_version(sqlite, langfuse):
    sqlite.run("protect", "eu")
    langfuse.add("support", "one", ["eu"])
    langfuse.add("support", "two")
    bring(sqlite, langfuse)
    sqlite.run("archive", "support", "v2")
    langfuse.label("support", "production", 2)
    langfuse.add("support", "three", ["eu"])
    said = bring(sqlite, langfuse).out
    assert "v2 is archived" in said
    assert "prompts promote support v3 --label eu" in said
    assert labels(sqlite) == {"eu": 1}


def test_renumbered_versions_are_reported_and_keep_their_labels(sqlite, langfuse):
    sqlite.push()
    langfuse.add("support", "theirs", ["staging"])
    for number, text, label in [(1, "a", "one"), (2, "a", "two"), (3, "b", "three"), (7, "c", "seven")]:
        langfuse.add("twins", text, [label], number)
    said = bring(sqlite, langfuse).out
    assert [line.strip() for line in said.splitlines() if "Their" in line] == [
        "Their v1 is v2 here: the name has other versions here.",
        "Their v2 is v1 here: it has the same content as the source's v1.",
        "Their v3 is v2 here: earlier versions are identical.",
        "Their v7 is v3 here: earlier numbers are missing.",
    ]
    assert (labels(sqlite), labels(sqlite, "twins")) == ({"staging": 2}, {"one": 1, "two": 1, "three": 2, "seven": 3})


def test_what_cannot_be_carried_over_is_reported(sqlite, langfuse):
    config = {"model": "gpt-4o", "temperature": "hot", "seed": 1, "api_key": "sk-in-config", "tools": [{"type": "web"}]}
    langfuse.add("support", "Hi {{ two words }} {{user.name}}", ["v2", "ok"], config=config, tags=["billing"])
    langfuse.add("my prompt", "text")
    problems = {
        "{{user-name}}": "`{{user-name}}` cannot be a variable",
        "{{true}}": "`{{true}}` cannot be a variable",
        "{{#x}}y{{/x}}": "`{{#x}}` is Mustache",
        "{{{x}}}": "`{{{x}}}` is Mustache",
        "": "should not be empty",
        "@@@langfusePrompt:name=gone|version=1@@@": "HTTP 404: Prompt not found",
        "@@@langfusePrompt:name=a|label=b@@@": "did not expand",
    }
    for text in problems:
        langfuse.add("odd", text, ["production"])
    langfuse.add("odd", [{"role": "human", "content": "hi"}])
    langfuse.add("odd", [{"role": "user", "content": [{"type": "text", "text": "hi"}]}])
    langfuse.add("odd", "half \ud83d of {{x}}")
    langfuse.add("odd", "fine", commitMessage="a \0 byte")
    langfuse.add("odd", [{"role": "user", "content": "kept", "name": "ada"}], config=["list"])
    said = bring(sqlite, langfuse, code=1).out
    for words in [
        *problems.values(),
        "messages[0].role",
        "a list of parts",
        "commit message holds bytes",
        "Skipped the label production. Its version was not imported",
        "SDKs drop are left out: name",
        "they are not a mapping",
        "'my prompt' is not a valid name",
        "'v2' cannot be a label",
        "'gpt-4o' names no provider",
        "The setting temperature is left out",
        "The setting tools is left out",
        "no place here are left out: api_key",
        "tags are left out: billing",
        "`{{ two words }}` is not a variable here",
        "`{{user.name}}` is looked up inside the variable user",
        "3 prompts: 2 new versions, 1 label set, 2 labels skipped, 12 versions left behind.",
    ]:
        assert words in said
    assert "sk-in-config" not in said + str(sqlite.sql("SELECT details FROM versions"))
    got = sqlite.json("get", "support", "--label", "ok")
    assert (got["model"], got["params"]) == (None, {"seed": 1})

    renamed = bring(sqlite, langfuse, "--rename", "my prompt=mine", "--rename", "odd=mine", "--rename", "x=y", code=1)
    assert "my prompt as mine: 1 new version" in renamed.out
    assert "'my prompt' is imported under the name mine" in renamed.out
    assert "no prompt called 'x'" in renamed.err


def test_it_pages_waits_when_told_to_and_carries_on_after_an_outage(sqlite, langfuse, monkeypatch):
    monkeypatch.setattr("promptward_evals.moving_in.langfuse.PAGE", 2)
    for name in "abcde":
        langfuse.add(name, "text")
    langfuse.interrupt = lambda path: "/d?" in path and (503, {}, {})
    failed = bring(sqlite, langfuse, code=3)
    assert (failed.out.count("1 new version"), "HTTP 503" in failed.err) == (3, True)

    throttled, started = [(429, {"retry-after": 0.05}, {})] * 4, time.monotonic()
    langfuse.interrupt = lambda path: throttled and throttled.pop()
    assert "5 prompts: 2 new versions" in bring(sqlite, langfuse).out
    assert time.monotonic() - started > 0.2


def test_credentials_are_not_printed_or_sent_on(sqlite, langfuse, monkeypatch):
    with standing_in(monkeypatch) as elsewhere:
        langfuse.interrupt = lambda path: (307, {"location": elsewhere.url + path}, {})
        assert f"redirects to {elsewhere.url}" in bring(sqlite, langfuse, code=2).err
        assert elsewhere.requests == []
    langfuse.interrupt = lambda path: (401, {}, {"message": f"Not {SECRET} nor {BASIC}"})
    said = bring(sqlite, langfuse, code=2).err
    assert ("LANGFUSE_SECRET_KEY" in said, SECRET in said, BASIC in said) == (True, False, False)
    with_password = langfuse.url.replace("//", "//user:hunter2@")
    assert "hunter2" not in sqlite.run("import", "mlflow", with_password, code=2).err
    assert not (sqlite.root / ".prompts").exists()


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({"TOKEN": "a-token-of-theirs"}, "Bearer"),
        ({"USERNAME": "ada", "PASSWORD": "a-password-of-theirs", "TOKEN": "a-token-of-theirs"}, "Basic"),
    ],
)
def test_mlflows_credentials_come_from_its_variables(sqlite, langfuse, monkeypatch, variables, header):
    """The stand-in quotes the header that it refuses."""
    for name, value in variables.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", value)
    said = sqlite.run("import", "mlflow", langfuse.url, code=2).err
    assert (f"Invalid credentials: {header} " in said, "of-theirs" in said) == (True, False)


def test_bad_input(sqlite, langfuse, monkeypatch):
    assert "has no prompts" in bring(sqlite, langfuse, code=2).err
    assert "not a built-in provider" in bring(sqlite, langfuse, "--provider", "opnai", code=2).err
    assert "Write --rename like" in bring(sqlite, langfuse, "--rename", "a", code=2).err
    assert "should look like" in sqlite.run("import", "langfuse", "localhost", code=2).err
    assert "HTTP 404" in sqlite.run("import", "langfuse", f"{langfuse.url}/project/1", code=2).err
    langfuse.interrupt = lambda path: (200, {}, "<html>")
    assert "does not answer as Langfuse does" in bring(sqlite, langfuse, code=2).err
    monkeypatch.delenv("LANGFUSE_SECRET_KEY")
    assert "Set LANGFUSE_PUBLIC_KEY and" in bring(sqlite, langfuse, code=2).err


def test_a_prompt_is_imported_whole_or_not_at_all(anywhere):
    anywhere.push()
    versions = [SourceVersion(1, {"template": "fine"}), SourceVersion(2, {"template": "{{ broken"})]
    with Registry() as registry, pytest.raises(InvalidInput, match="line 1"):
        registry.import_prompt("new", "a test", versions, {"production": 1})
    assert rows(anywhere) == [1, 0]


def test_it_takes_an_admin(sqlite, server, langfuse, monkeypatch):
    langfuse.add("support", "text", ["production"])
    monkeypatch.setenv("PROMPTS_TOKEN", server.token_for("reviewer"))
    assert "takes the admin role" in bring(sqlite, langfuse, code=1).err
    assert rows(sqlite) == [0, 0]


def test_the_operation_survives_odd_requests(sqlite, server):
    def send(**keys):
        body = {"name": "a", "source": "a test", "versions": [], "labels": {}} | keys
        return server.request("POST", "/v1/operations/import_prompt", content=json.dumps(body))

    one = {"number": 1, "document": {"template": "text"}}
    for keys in [{"versions": [one, one]}, {"source": "\0"}, {"versions": [one | {"author": "\0"}]}, {"name": "a b"}]:
        assert send(**keys).status_code == 422
    for number, at in enumerate(["0001-01-01T00:00:00+10:00", "9999-12-31T23:59:59-10:00", "2020-01-01T00:00:00"]):
        version = {"number": 10**30, "document": {"template": at}, "at": at}
        answer = send(versions=[version], labels={"\0": 10**30, "staging": -1}).json()
        assert (answer["versions"][0]["version"], [each["moved"] for each in answer["labels"]]) == (number + 1, [0, 0])
    assert all(abs(each.at.timestamp() - time.time()) < 60 for each in Registry().list_versions("a"))
