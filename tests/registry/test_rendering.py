from dataclasses import dataclass

import openai
import pytest

from promptward import Client, InvalidInput, MissingVariables
from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry


def pushed(**document):
    with Registry() as registry:
        [version] = registry.push([Draft(Kind.PROMPT, "p", document)])
    return Client().get("p", version=version.version)


CHAT = [
    {"role": "system", "content": "{{ context }}"},
    {"placeholder": "history"},
    {"role": "user", "content": "{{ q }}"},
]


def test_json_braces_survive(sqlite):
    template = 'Reply as {"a": {"b": 1}} or {} to {{ q }}'
    assert pushed(template=template).render(q="<you>").text == 'Reply as {"a": {"b": 1}} or {} to <you>'
    assert sqlite.json("get", "p", "v1")["template"] == template


def test_values_and_history_arrive_as_typed(sqlite):
    history = [{"role": "user", "content": "{{ context }} {% if %}"}]
    request = pushed(messages=CHAT).render(context="secret", q="{{ context }}", history=history, extra="ignored")
    assert [message["content"] for message in request.messages] == ["secret", "{{ context }} {% if %}", "{{ context }}"]


def test_a_placeholder_left_out_is_empty_and_text_is_refused(sqlite):
    prompt = pushed(messages=CHAT)
    assert len(prompt.render(context="", q="").messages) == 2
    with pytest.raises(InvalidInput, match="list of messages"):
        prompt.render(context="", q="", history="hello")


def test_every_missing_variable_is_named(sqlite):
    with pytest.raises(MissingVariables, match="p v1 is missing the variables context, q") as raised:
        pushed(messages=CHAT).render()
    assert raised.value.names == ("context", "q")


def test_guarded_variables_are_optional(sqlite):
    prompt = pushed(
        template='{{ a | default("-") }}{% if b is defined %}{{ b }}{% endif %}'
        "{% for i in range(c) %}{{ i }}{% endfor %}"
    )
    assert (prompt.variables, prompt.optional_variables) == (("c",), ("a", "b"))
    assert prompt.render(c=2).text == "-01"
    assert prompt.render(a="A", b="B", c=0).text == "AB"


def test_variables_may_share_a_name_with_anything(sqlite):
    values = {"self": 1, "values": 2, "name": 3, "range": 4, "template_name": 5}
    assert pushed(template="{{ values }}{{ name }}{{ range }}{{ template_name }}").render(values).text == "2345"


def test_a_template_cannot_call_the_applications_objects(sqlite):
    @dataclass
    class Account:
        name: str

        def close(self):
            self.name = "closed"

    account = Account("open")
    assert pushed(template="{{ account.name }}").render(account=account).text == "open"
    with pytest.raises(InvalidInput, match="cannot be rendered"):
        pushed(template="{{ account.close() }}").render(account=account)
    assert account.name == "open"


def test_a_runaway_render_is_stopped_and_a_large_value_is_not(sqlite):
    with pytest.raises(InvalidInput, match="too much work"):
        pushed(template="{% for a in xs %}{% for b in xs %}.{% endfor %}{% endfor %}").render(xs=range(5000))
    assert len(pushed(template="{{ x }}").render(x="a" * 10_000_000).text) == 10_000_000


def test_includes_trim_space_and_stay_text_inside_raw(sqlite):
    sqlite.write("fragments/f.md", " F \n")
    sqlite.run("push", sqlite.write("prompts/p.txt", 'a {%- include "f" -%} b {% raw %}{% include "f" %}{% endraw %}'))
    assert Client().get("p", version=1).render().text == 'a F b {% include "f" %}'


def test_changing_a_request_does_not_change_the_next(sqlite):
    prompt = pushed(model="openai:m", messages=[{"role": "user", "content": "hi"}], params={"stop": ["x"]})
    first = prompt.render().to_openai()
    first["messages"][0]["content"] = "changed"
    first["stop"].append("y")
    assert prompt.render().to_openai() == {"model": "m", "stop": ["x"], "messages": [{"role": "user", "content": "hi"}]}


def test_the_official_sdk_sends_exactly_what_the_eval_sent(sqlite, model):
    sqlite.write("tools/lookup.yaml", {"description": "Finds an order", "strict": True})
    params = {"temperature": 0.2, "top_k": 5, "tool_choice": "auto", "extra_body": {"guided": "x"}}
    sqlite.push(tools=["lookup"], params=params, response_format={"type": "json_object"})
    sqlite.run("eval", "support", "v1", "--suite", sqlite.suite(cases=["é😀"]), "--repeat", 1)
    with openai.OpenAI() as sdk:
        reply = sdk.chat.completions.create(**Client().get("support", version=1).render(q="é😀").to_openai())
    evaluated, served = model.calls
    assert evaluated.body == served.body
    assert served.body.items() >= {"model": "gpt-4o-mini", "top_k": 5, "guided": "x"}.items()
    history = pushed(messages=CHAT).render(context="", q="", history=[reply.choices[0].message]).messages
    assert history[1] == {"role": "assistant", "content": "right"}


def test_filters_with_arguments_push_and_an_undefined_attribute_is_named(sqlite):
    uses = (
        "map(attribute='text', default='') | join(', ') | replace('a', 'b') | truncate(length=9) | indent(2, true)",
        "selectattr('text', 'eq', 'a') | sort(attribute='text', reverse=true) | batch(2) | list | tojson(indent=2)",
        "map('string') | select | reject('eq', 1) | first | default('x', true) | trim | split(',') | length | round(1)",
    )
    template = "".join(f"{{{{ docs | {use} }}}}" for use in uses) + "é {% for d in docs %}{{ d.txt }}{% endfor %}"
    sqlite.run("push", sqlite.write("p.yaml", {"template": template}))
    with pytest.raises(InvalidInput, match=r"undefined in `d\.txt`"):
        Client().get("p", version=1).render(docs=[{"text": "a"}])
