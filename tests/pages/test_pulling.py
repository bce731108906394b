"""Bringing a version from the pages back into the files, and what a file that is out of date may do."""

import pytest
import yaml

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from promptward.store.imports import SourceVersion

FILE = "prompts/support.yaml"
WRITTEN = """\
# Owned by the support team.
model: echo  # keyless
params: {temperature: 0.2, max_tokens: 100}
messages:
  # The rules.
  - role: system
    content: |
      Be brief.
      Never guess.
  # The question.
  - {role: user, content: "{{ q }}"}
"""


def save_in_the_pages(base=1, system="Be brief and kind.\nNever guess.\n", **keys):
    with Registry() as registry:
        document = registry.read_content(Kind.PROMPT, "support", base).details["source"] | keys
        if "messages" in document:
            document["messages"][0]["content"] = system
        return registry.push([Draft(Kind.PROMPT, "support", document, base)], "Kinder")[0].version


def text(project, file=FILE):
    return (project.root / file).read_bytes().decode()


def test_a_stale_file_says_what_it_would_supersede(project):
    project.run("push", project.write(FILE, WRITTEN))
    save_in_the_pages()
    same = project.run("push", FILE)
    assert "lacks the edits of support v2" in same.err and same.out == "support v1\n"
    project.write("prompts/another.yaml", {"template": "x"})
    project.write(FILE, WRITTEN.replace("Never guess", "Never invent"))
    refusal = project.run("push", "prompts", code=1).err
    for words in ("would supersede support v2", "Kinder", "+Be brief and kind.", "prompts pull support"):
        assert words in refusal
    assert [(each["name"], each["latest"]) for each in project.json("list")] == [("support", 2)]
    assert "would be lost" in project.run("pull", "support", code=1).err and "invent" in text(project)
    assert project.run("push", FILE, "--supersede").out == "support v3\n"
    project.run("push", project.write(FILE, WRITTEN.replace("0.2", "0.3")))


def test_pull_keeps_comments_and_later_edits_push_freely(project):
    project.run("push", project.write(FILE, WRITTEN))
    save_in_the_pages(params={"temperature": 0.5, "max_tokens": 100})
    assert project.run("pull", "support").out == f"Wrote support v2 to {FILE}.\n"
    assert text(project) == WRITTEN.replace("Be brief", "Be brief and kind").replace("0.2", "0.5")
    assert "already" in project.run("pull", "support").out and project.json("push", FILE)[0]["behind"] is None
    assert project.run("push", project.write(FILE, text(project).replace("kind", "kindly"))).out == "support v3\n"


def test_a_file_with_only_the_earlier_of_two_edits_is_stale(sqlite):
    sqlite.run("push", sqlite.write(FILE, WRITTEN))
    save_in_the_pages(save_in_the_pages(), model="openai:gpt-4o")
    sqlite.run("pull", "support", "v2")
    assert "gpt-4o" in sqlite.run("push", sqlite.write(FILE, text(sqlite).replace("100", "200")), code=1).err
    sqlite.run("archive", "support", "v3")
    sqlite.run("push", FILE)


@pytest.mark.parametrize(
    "written",
    [
        WRITTEN.replace("\n", "\r\n"),
        "\ufeff---\n" + WRITTEN,
        WRITTEN.replace("\n  ", "\n"),
        WRITTEN.replace("|\n", ">-\n") + "name: support",
        "# Owned by the team.\nmodel: echo\nmessages:\n- &rules {role: system, content: no}\n- *rules\n",
    ],
)
@pytest.mark.parametrize("system", ["yes", " 007: #x\n\ttab \n\n", "é\u2028😀"])
def test_what_is_pulled_pushes_as_that_version(sqlite, written, system):
    sqlite.run("push", sqlite.write(FILE, written))
    messages = [{"role": "system"}, {"placeholder": "history"}, {"role": "user", "content": "{{ q }}"}]
    save_in_the_pages(system=system, messages=messages, params={"stop": ["on"]})
    sqlite.run("pull", "support")
    assert sqlite.run("push", FILE).out == "support v2\n"
    assert "# Owned by" in text(sqlite) and ("\r\n" in text(sqlite)) == ("\r\n" in written)


def test_pull_pins_what_differs_and_leaves_its_file(sqlite):
    document = {"tools": ["lookup", "refund"], "template": '{% include "tone" %}'}
    sqlite.write("tools/refund.yaml", {"description": "Refunds"})
    for edition in ("first", "second"):
        sqlite.write("tools/lookup.yaml", {"description": edition})
        sqlite.write("fragments/tone.md", edition)
        sqlite.run("push", sqlite.write(FILE, document))
    assert sqlite.json("pull", "support", "v1")["pinned"] == ["fragments/tone.md", "tools/lookup.yaml"]
    assert "lookup@v1\n- refund\n" in text(sqlite) and "tone@v1" in text(sqlite)
    assert sqlite.run("push", FILE).out == "support v1\n" and text(sqlite, "fragments/tone.md") == "second"


def test_pull_into_other_kinds_of_file(sqlite):
    sqlite.run("push", sqlite.write("prompts/team/support.md", "Hi {{ q }}"))
    save_in_the_pages(template="Hello {{ q }}\n")
    sqlite.run("pull", "support")
    assert text(sqlite, "prompts/team/support.md") == "Hello {{ q }}\n"
    save_in_the_pages(2, model="echo")
    assert "only a template" in sqlite.run("pull", "support", code=2).err
    sqlite.run("pull", "support", "--file", "copy.json")
    assert sqlite.run("push", "copy.json").out == "support v3\n"
    sqlite.run("push", sqlite.write("other.yaml", {"name": "team/greet", "template": "x"}))
    assert "not the prompt" in sqlite.run("pull", "support", "--file", "other.yaml", "--force", code=2).err
    assert sqlite.json("pull", "team/greet")["file"] == "prompts/team/greet.yaml"
    assert sqlite.run("push", "prompts/team/greet.yaml").out == "team/greet v1\n"


COMMENTED = """\
---
model:   echo   # keyless
messages:
  # The rules.
  - role: system
    content: |  # from legal
        Be brief.

  # The example.
  - role: user
    content: 'Hi'  # greeting
  # The question.
  - {role: user, content: "{{ q }}"}

# Tuned.
params:
    stop: [END,  # ours
           FIN]
"""
RULES, EXAMPLE, QUESTION = (
    {"role": role, "content": content}
    for role, content in (("system", "Be brief.\n"), ("user", "Hi"), ("user", "{{ q }}"))
)
EXAMPLE_LINES = "  # The example.\n  - role: user\n    content: 'Hi'  # greeting\n"
EDITS = {
    "a block": (
        {"messages": [RULES | {"content": "Be kind. \n\tAlways."}, EXAMPLE, QUESTION]},
        COMMENTED.replace("|  #", "|-  #").replace("Be brief.", "Be kind. \n        \tAlways."),
    ),
    "a line that becomes a block": (
        {"messages": [RULES, EXAMPLE | {"content": "Hi\nthere\n"}, QUESTION]},
        COMMENTED.replace("'Hi'  # greeting", "|  # greeting\n      Hi\n      there"),
    ),
    "a removed message": (
        {"messages": [RULES, QUESTION]},
        COMMENTED.replace("  - role: user\n    content: 'Hi'", "").replace("\n\n  # The example", "\n  # The example"),
    ),
    "a moved message": (
        {"messages": [EXAMPLE, RULES, QUESTION]},
        COMMENTED.replace("\n" + EXAMPLE_LINES, "").replace("messages:\n", "messages:\n\n" + EXAMPLE_LINES),
    ),
    "a list in brackets": (
        {"params": {"stop": ["END"]}},
        COMMENTED.replace(",  # ours\n           FIN]", "]  # ours"),
    ),
    "a removed key": ({"model": None}, COMMENTED.replace("model:   echo   ", "")),
}


def save(document, base=1):
    with Registry() as registry:
        registry.push([Draft(Kind.PROMPT, "support", document, base)])


@pytest.mark.parametrize(("keys", "expected"), EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_pull_changes_only_what_was_edited_and_keeps_every_comment(sqlite, keys, expected, mark):
    sqlite.run("push", sqlite.write(FILE, mark + COMMENTED))
    save({key: part for key, part in (yaml.safe_load(COMMENTED) | keys).items() if part})
    sqlite.run("pull", "support")
    assert text(sqlite) == mark + expected and sqlite.run("push", FILE).out == "support v2\n"


def test_pull_follows_the_order_of_keys_that_a_model_sees(sqlite):
    def document(*names):
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        described = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return {"template": "x", "params": {"extra_body": {"guided_json": schema}}}, {"response_format": described}

    sqlite.run("push", sqlite.write(FILE, document("answer", "why")[0] | document("answer", "why")[1]))
    for version, other in ((2, ("answer", "why")), (3, ("why", "answer"))):
        save(document("why", "answer")[0] | document(*other)[1], version - 1)
        sqlite.run("pull", "support")
        assert sqlite.run("push", FILE).out == f"support v{version}\n"


def test_a_forced_pull_keeps_the_comments_of_a_file_with_a_mistake(sqlite):
    sqlite.run("push", sqlite.write(FILE, WRITTEN))
    sqlite.write(FILE, WRITTEN.replace("temperature", "temprature"))
    sqlite.run("pull", "support", "--force")
    assert text(sqlite) == WRITTEN


LONG = "Rules:\nGreet the customer warmly by name, thank them for writing, and apologise at length.\nRefund in 30 days."
SHORT = "Rules:\nSkip greetings.\nRefund in 30 days."


@pytest.mark.parametrize(
    ("edited", "own", "code"),
    [
        pytest.param(SHORT, SHORT.replace("Skip greetings", "Say hello"), 1, id="both rewrote one line"),
        pytest.param(SHORT.replace("30", "14"), SHORT, 1, id="one of two changes was copied"),
        pytest.param(SHORT.replace("30", "14"), SHORT.replace("30", "14") + " Sign off.", 0, id="both were copied"),
        pytest.param("Rules:\nRefund in 30 days.", LONG.replace("warmly", "kindly"), 1, id="a deleted line was edited"),
        pytest.param(LONG.replace("\n", "\n\n"), LONG + " Sign off.", 1, id="new spacing is lacking"),
        pytest.param(LONG.replace("\n", "\n\n"), LONG.replace("\n", "\n\n") + " Sign off.", 0, id="it was pulled"),
    ],
)
def test_which_files_lack_an_edit(sqlite, edited, own, code):
    sqlite.run("push", sqlite.write(FILE, {"template": LONG}))
    save({"template": edited})
    sqlite.run("push", sqlite.write(FILE, {"template": own}), code=code)


def test_a_prompt_that_was_begun_in_the_pages_is_not_superseded_by_a_namesake(sqlite):
    save({"template": LONG}, 0)
    refusal = sqlite.run("push", sqlite.write(FILE, {"template": "Translate {{ q }}"}), code=1).err
    assert "+Refund in 30 days." in refusal and "v0" not in refusal
    sqlite.run(*next(line for line in refusal.split("\n") if "prompts pull" in line).split("prompts ")[1].split())
    assert sqlite.run("push", sqlite.write(FILE, text(sqlite).replace("30", "14"))).out == "support v2\n"


def test_an_import_goes_on_after_an_edit_in_the_pages(sqlite):
    versions = [SourceVersion(1, {"template": LONG}), SourceVersion(2, {"template": LONG + " Sign off."})]
    with Registry() as registry:
        registry.import_prompt("support", "mlflow", versions[:1], {})
        save({"template": SHORT})
        assert [each.version for each in registry.import_prompt("support", "mlflow", versions, {}).versions] == [1, 3]


def test_a_comment_does_not_become_part_of_a_new_block(sqlite):
    sqlite.run("push", sqlite.write(FILE, "template: Hi\n      # Short on purpose.\nmodel: echo\n"))
    save({"template": "Hi\nthere\n", "model": "echo"})
    sqlite.run("pull", "support")
    assert text(sqlite) == "template: |\n  Hi\n  there\n# Short on purpose.\nmodel: echo\n"
