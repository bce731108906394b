"""Prompts that Langfuse's SDKs are served, and those that they are refused, with words of the reason."""

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.registry import Registry
from promptward.store.imports import SourceVersion

VALUES = {"x": 'a "<b>" & {{y}} $& \\1', "y": "Y\n", "größe": "G", "empty": "", "constructor": "C"}
HISTORY = [{"role": "user", "content": "earlier"}, {"role": "assistant", "content": "reply"}]

SERVED = [
    "No tags",
    "{{x}}{{ y }}{{  x  }}",
    "Trailing {{ x }}\n",
    "\n\nTwo {{ x }}\n\n",
    "Windows\r\n{{ x }}\r\nand old Mac\r",
    "a\n  {{ empty }}  \nb",
    "{{\n x\t}}",
    'Reply as {"a": {"b": 1}} or {} to {{ x }}',
    '{"a":{{ x }}}',
    "{ {{ x }} }}}",
    "ends with {",
    "{{ größe }} {{ constructor }} 😀",
    "a {# a comment with {{ z }} #} b",
    "a\n{#- trimmed -#}\nb\n{# alone on its line #}\nc",
    "a  {{- x -}}  \n b {{+ y }}",
    "{% raw %}{% if %} {# #} }}{% endraw %} {{ x }}",
    "a {%- raw -%} b {%- endraw -%} c",
    '{{ "{" }}% text %} {{ x }}',
    '{{ "}}" }} {{ x }}',
    "{% include 'tone' %} and {%- include 'tone' -%} !",
    [{"role": "system", "content": "S {{ x }}\n"}, {"placeholder": "history"}, {"role": "user", "content": "{{y}}"}],
    [{"role": "developer", "content": ""}, {"role": "assistant", "content": "{# only a comment #}"}],
]
REFUSED = [
    ("{{ x | upper }}", "`{{ x | upper }}` on line 1"),
    ("{{ x | default('d') }}", "not a plain variable"),
    ("a\n{% if x %}b{% endif %}", "`{% if x %}` on line 2"),
    ("{% for each in x %}{{ each }}{% endfor %}", "not a plain variable"),
    ("{% set x = 'fixed' %}{{ x }}", "not a plain variable"),
    ("{{ x.k }}", "not a plain variable"),
    ("{{ x[0] }}", "not a plain variable"),
    ("{{ x ~ y }}", "not a plain variable"),
    ("{{ true }}", "not a plain variable"),
    ("{{ 1 }}", "not a plain variable"),
    ("{% raw %}{{ x }}{% endraw %}", "literal `{{`"),
    ("{{ '{{' }} open", "literal `{{`"),
    ("{{ '{' }}{# joins them #}{ x }}", "literal `{{`"),
    ("{{ '{' }}{{ x }}}", "just before a variable"),
    ("{ {{- x }}", "just before a variable"),
    ("{{ __proto__ }}", "a value called __proto__"),
    ([{"placeholder": "self"}], "a value called self"),
    ([{"role": "user", "content": "{{ x }}"}, {"placeholder": "x"}], "both a placeholder and a variable"),
    ([{"role": "user", "content": "hi", "name": "ada"}], "drop a message's name"),
    ([{"role": "assistant", "tool_calls": [{"id": "1"}]}], "drop a message's tool_calls"),
    ([{"role": "tool", "content": "done", "tool_call_id": "1"}], "drop a message's tool_call_id"),
    ([{"role": "user", "content": "fine"}, {"role": "user", "content": "{{ x | trim }}"}], "not a plain variable"),
]


def draft(name, content, **keys):
    return Draft(Kind.PROMPT, name, {"template" if isinstance(content, str) else "messages": content, **keys})


def push_table(server):
    """Returns what our own renderer makes of each prompt that is served, and the reason for each of the others."""
    drafts = [draft(f"served/{index}", content) for index, content in enumerate(SERVED)]
    drafts += [draft(f"refused/{index}", content) for index, (content, _) in enumerate(REFUSED)]
    with Registry(server.database) as registry:
        registry.push([Draft(Kind.FRAGMENT, "tone", {"template": "Be kind to {{ y }}.\n"}), *drafts])
        prompts = [registry.fetch(f"served/{index}", version=1).prompt for index in range(len(SERVED))]
    requests = {prompt.name: prompt.render(VALUES, history=HISTORY) for prompt in prompts}
    rendered = {name: request.messages if request.text is None else request.text for name, request in requests.items()}
    return rendered, {f"refused/{index}": reason for index, (_, reason) in enumerate(REFUSED)}


def push_support(server):
    """`team/support` has production at v1 and staging at v2. `other` has no label."""
    settings = {"model": "openai:gpt-4o-mini", "params": {"temperature": 0.2}, "tools": ["lookup"]}
    tools = {"lookup": {"description": "Finds an order."}}
    versions = [SourceVersion(number, {"template": f"v{number} {{{{ x }}}}", **settings}, tools) for number in (1, 2)]
    registry = Registry(server.url, token=server.token)
    registry.import_prompt("team/support", "a test", versions, {"production": 1, "staging": 2})
    registry.push([draft("other", [{"role": "user", "content": "hi"}])])
    return registry


CONFIG = {
    "model": "gpt-4o-mini",
    "temperature": 0.2,
    "tools": [
        {
            "type": "function",
            "function": {
                "name": "lookup",
                "description": "Finds an order.",
                "parameters": {"type": "object", "properties": {}},
            },
        }
    ],
}
