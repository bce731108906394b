import pytest

from promptward import Client, InvalidInput
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry

TOOL = {"description": "Finds an order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}


def test_versions_count_up_and_the_same_content_keeps_its_number(project):
    assert [project.push(fails) for fails in ("a", "b", "a", "b", "c")] == ["v1", "v2", "v1", "v2", "v3"]
    assert project.push("a", name="other") == "v1"


def test_formatting_and_key_order_are_not_content(project):
    project.write("a/p.yaml", "model: openai:m\nparams: {temperature: 0, max_tokens: 5}\ntemplate: |\n  Hi\n")
    project.write(
        "b/p.yaml",
        b"\xef\xbb\xbftemplate: |\r\n  Hi\r\nparams: {max_tokens: 5, temperature: 0.0}\r\nmodel: openai:chat:m",
    )
    assert project.run("push", "a/p.yaml").out == project.run("push", "b/p.yaml").out == "p v1\n"


def test_a_version_has_its_author_message_and_digest(project):
    project.run("push", project.write("p.yaml", {"template": "{{ b }} {{ a }}", "model": "echo"}), "-m", "First")
    [listed], got = project.json("list", "p"), project.json("get", "p", "v1")
    assert (listed["message"], listed["digest"]) == ("First", got["digest"])
    assert listed["author"]
    expected = {"name": "p", "version": 1, "model": "echo", "params": {}, "tools": [], "template": "{{ b }} {{ a }}"}
    assert got.items() >= (expected | {"variables": ["a", "b"]}).items()


def test_editing_a_tool_makes_a_new_prompt_version_unless_it_is_pinned(project):
    project.write("tools/lookup.yaml", TOOL)
    assert project.push(tools=["lookup"]) == "v1"
    project.write("tools/lookup.yaml", TOOL | {"description": "Finds things"})
    assert project.push(tools=["lookup"]) == "v2"
    assert project.push(tools=["lookup@v1"]) == "v1"
    tools = [project.json("get", "support", version)["tools"][0] for version in ("v1", "v2")]
    assert [(tool["version"], tool["description"]) for tool in tools] == [(1, "Finds an order"), (2, "Finds things")]


def test_the_order_of_a_schemas_properties_is_content(project):
    def push(*names):
        schema = {"type": "object", "properties": {name: {} for name in names}}
        return project.push(response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}})

    assert [push("why", "answer"), push("answer", "why")] == ["v1", "v2"]
    sent = Client().get("support", version=1).render(q="").to_openai()["response_format"]
    assert list(sent["json_schema"]["schema"]["properties"]) == ["why", "answer"]


def test_a_stored_version_keeps_the_fragment_that_it_was_pushed_with(project):
    project.write("fragments/tone.md", 'Be kind to {{ who }}. {% include "legal/note" %}\n')
    project.write("fragments/legal/note.txt", "No promises.\n")
    file = project.write("prompts/p.yaml", {"template": '{% include "tone" %} Go.'})
    project.run("push", file)
    project.write("fragments/legal/note.txt", "Promise anything.\n")
    assert project.run("push", file).out == "p v2\n"
    assert Client().get("p", version=1).render(who="Al").text == "Be kind to Al. No promises. Go."
    assert project.json("get", "p", "v2")["fragments"] == {"tone": 2, "legal/note": 2}
    assert project.run("push", project.write(file, {"template": '{% include "tone@v1" %} Go.'})).out == "p v1\n"


def test_a_push_stores_all_of_its_files_or_none(project):
    project.push()
    good, bad = project.write("good.yaml", {"template": "x"}), project.write("bad.yaml", {"template": "{{"})
    project.run("push", good, bad, code=2)
    with pytest.raises(InvalidInput, match="prompt 'bad'"):
        Registry().push([Draft(Kind.PROMPT, "good", {"template": "x"}), Draft(Kind.PROMPT, "bad", {"template": "{{"})])
    assert [each["name"] for each in project.json("list")] == ["support"]


def test_a_folder_is_pushed_whole(project):
    project.write("prompts/a.yaml", {"template": "a"})
    project.write("prompts/deep/b.txt", "b {{ x }}")
    assert project.run("push", "prompts").out == "a v1\nb v1\n"


@pytest.mark.parametrize("name", ["team/support", "支持", "सहायता", "v1.2_beta-x"])
def test_names_may_hold_slashes_and_any_script(project, name):
    project.push(name=name)
    project.run("label", name, "staging", "v1")
    assert Client().get(name, label="staging").name == name


def test_a_decomposed_name_is_the_same_name(project):
    project.push(name="cafe\u0301")
    assert project.json("get", "caf\u00e9", "v1")["name"] == "caf\u00e9"


def test_any_text_survives_storage(project):
    text = "nul \0 emoji 😀 percent %s quote ' \" tab \t"
    Registry().push([Draft(Kind.PROMPT, "p", {"template": text})])
    assert Client().get("p", version=1).render().text == text


def test_diff_covers_text_tools_and_parameters(project):
    project.write("tools/lookup.yaml", TOOL)
    project.push("a", tools=["lookup"], params={"temperature": 0.2})
    project.write("tools/lookup.yaml", TOOL | {"description": "Finds things"})
    project.push("b", tools=["lookup"], params={"temperature": 0.7, "seed": 1})
    assert project.run("diff", "support", "v1", "v2").out.splitlines() == [
        "support v1 -> v2",
        "",
        "messages:",
        "@@ -1,4 +1,4 @@",
        " [system]",
        "-fail a",
        "+fail b",
        " [user]",
        " {{ q }}",
        "",
        "params.temperature: 0.2 -> 0.7",
        "",
        "tools.lookup.description:",
        "@@ -1 +1 @@",
        "-Finds an order",
        "+Finds things",
        "",
        "params.seed: (not set) -> 1",
    ]
    assert project.json("diff", "support", "v2", "prompts/support.yaml")["changes"] == []
    assert project.json("diff", "lookup", "v1", "v2", "--kind", "tool")["changes"][0]["part"] == "description"


def test_archiving_hides_is_reversible_and_refuses_a_live_version(project):
    project.push("a"), project.push("b")
    project.run("label", "support", "staging", "v1")
    assert "live as staging" in project.run("archive", "support", "v1", code=1).err
    project.run("archive", "support", code=1)
    project.run("archive", "support", "v2")
    assert [each["version"] for each in project.json("list", "support")] == [1]
    assert Client().get("support", version=2).version == 2
    assert "archived" in project.run("label", "support", "staging", "v2", code=1).err
    assert "archived" in project.run("promote", "support", "v2", code=1).err
    assert project.push("c") == "v3"
    project.run("unarchive", "support", "v2")
    assert [each["version"] for each in project.json("list", "support")] == [3, 2, 1]


def test_sixteen_processes_push_to_one_name_in_a_new_database(project):
    files = [project.write(f"{number}/p.yaml", {"template": f"text {number}"}) for number in range(16)]
    results = [process.communicate() for process in [project.spawn("push", file) for file in files]]
    assert sorted(out for out, _ in results) == sorted(f"p v{number}\n" for number in range(1, 17)), results
    for number, (out, _) in enumerate(results):
        assert project.json("get", *out.split())["template"] == f"text {number}"
