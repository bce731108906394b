import json
from pathlib import Path

import pytest

from promptward import limits
from promptward.content import templates
from promptward.content.analysis import analyse
from promptward.errors import InvalidField
from promptward_evals.promptfoo.nunjucks import javascript, parse, to_jinja
from promptward_evals.promptfoo.nunjucks.expressions import FILTERS, TESTS
from promptward_evals.scripts import engine

# Each output is what Nunjucks 3.2.4 rendered, with autoescaping off.
RECORDED = json.loads((Path(__file__).parents[2] / "data" / "nunjucks.json").read_text(encoding="utf-8"))
VALUES, CASES = RECORDED["values"], RECORDED["cases"]


def short(value):
    return str(value["template"] if isinstance(value, dict) else value)[:40]


@pytest.mark.parametrize("case", CASES, ids=short)
def test_renders_what_nunjucks_renders(case):
    assert parse(case["template"]).render(VALUES) == case["output"]


@pytest.mark.parametrize("case", [case for case in CASES if case["translates"]], ids=short)
def test_the_translation_renders_what_nunjucks_renders(case):
    assert templates.render(to_jinja(case["template"]), VALUES) == case["output"]


def test_every_filter_and_test_that_parses_exists():
    for name in FILTERS:
        subject = {"dictsort": "o", "load": "js"}.get(name, "xs" if name.endswith(("attr", "join", "sum")) else "s")
        parse(f"{{{{ {subject} | {name} }}}}").render(VALUES)
    for name in TESTS:
        assert parse(f"{{{{ s is {name} }}}}").render(VALUES) in ("true", "false")


def test_placeholders_need_no_javascript(monkeypatch):
    monkeypatch.delattr(engine, "call")
    assert parse("{{s}} {{ o.a }} {{ n }}{{ nil }}{{ missing.a }} #}").render(VALUES) == "Hello big World x 3 #}"


@pytest.mark.parametrize("source", ["{{ x }}", "{{ x | string }}"])
@pytest.mark.parametrize(("value", "text"), [("{{ n }}\0é", "{{ n }}\0é"), (2.0, "2"), (10**21, "1e+21")])
def test_values_are_data(source, value, text):
    assert parse(source).render({"x": value, "n": 1}) == text


def test_a_cut_through_an_emoji_leaves_valid_text():
    assert parse("{{ u | truncate(2, true) }}").render(VALUES) == "é\ufffd..."


@pytest.mark.parametrize(
    ("source", "variables", "printed"),
    [
        ("plain", "", ""),
        ("{{ a }} {{ b.c }} {{ env.HOME }}", "a b env", "a b env"),
        ("{{ a | default(b) }} {{ c or 'x' }} {{ d if d }}", "a b c d", "b"),
        ("{% if a %}{{ a }}{{ b }}{% endif %}", "a b", "b"),
        ("{% for x in xs %}{{ x }}{{ loop.index }}{% endfor %}{{ range(2) }}", "xs", "xs"),
        ("{% set a = a | trim %}{% set b = 1 %}{{ a }}{{ b }}", "a", "a"),
        ("{% macro m(p) %}{{ p }}{{ later }}{{ q }}{% endmacro %}{% set later = 1 %}{{ m(1) }}", "q", "q"),
    ],
)
def test_finds_the_variables(source, variables, printed):
    assert (parse(source).variables, parse(source).printed) == (set(variables.split()), set(printed.split()))


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("a {{ x", "column 3 of the template: this {{ is never closed"),
        ("{% if x", "this {% is never closed"),
        ("{# note", "this {# is never closed"),
        ("{% raw %}a", "needs {% endraw %}"),
        ("{% if x %}a", "has no {% endif %}"),
        ("{% for x in xs %}{% endif %}", "ends with {% endfor %}"),
        ('{{ "some": "thing" }}', "To write braces literally"),
        ("{{{x}}}", "expected ':'"),
        ("{{ s[0:1] }}", "Use .slice(a, b)"),
        ("{{ x | tojson }}", "no filter 'tojson'. Use 'dump'"),
        ("{{ x is definde }}", "no test 'definde'. Did you mean 'defined'?"),
        ("{{ len(x) }}", "no function 'len'"),
        ("{{ r/(/ }}", "the regex is invalid"),
        ("{{ n.toLocaleString() }}", "toLocaleString() is not supported"),
        ("{% include 'a' %}", "'include' is not supported"),
        ("{% extends 'a' %}", "'extends' is not supported"),
        ("{{" + "(" * 5000 + "}}", "nested more than"),
        ("{{" + "1 + " * 500 + "1}}", "nested more than"),
        ("{% if x %}" * 2000, "nested more than"),
        ("{{ x }}" * (limits.TEMPLATE_TAGS + 1), "10,000 tags"),
        ("{{ '" + "a" * limits.TEMPLATE_TAG_CHARACTERS + "' }}", "tag is longer"),
    ],
    ids=short,
)
def test_refuses_at_parse_time_with_the_place(source, problem):
    with pytest.raises(InvalidField, match=r"^line 2, column \d+") as caught:
        parse(f"first\n{source}")
    assert problem in str(caught.value)
    assert caught.value.line == 2


def test_refuses_an_overlong_template():
    with pytest.raises(InvalidField, match="longer than the limit"):
        parse("{{ x }}" + " " * limits.TEMPLATE_CHARACTERS)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("{{ s.upper() }}", "`s.upper` is not a function"),
        ("{{ s.trim }}", "prints a function"),
        ("{{ missing | trim }}", "the filter 'trim' failed on undefined"),
        ("{% for x in xs %}{{ xs.push(1) }}{% endfor %}", "too much work"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "stack"),
        ("{{ r/(a+)+$/.test('a'.repeat(50) + 'b') }}", "ran for more than"),
    ],
)
def test_a_failed_render_gives_the_line(source, problem, monkeypatch):
    monkeypatch.setattr(limits, "TEMPLATE_FUEL", 20_000)
    monkeypatch.setattr(javascript, "_SECONDS", 0.3)
    with pytest.raises(InvalidField, match=problem) as caught:
        parse(f"{{{{ n }}}}\n{source}").render(VALUES)
    assert caught.value.line == 2


@pytest.mark.parametrize(
    "source",
    [
        'Reply as {"a": {}} to {{q}} and {{  user.name|upper }}\r\n',
        "{%- for m in history -%}\n{{ loop.index }}. {{ m['role'] }}{% if m.role=='user' %}?{% endif %}{% endfor %}",
        "{# note #}{% raw %}{{ a }}{% endraw %}{{ tone | default('kind') }} {{ xs | join(', ') }}",
        "{% if x is defined %}{{ x }}{% endif %}",
        "{% filter trim -%}{# note #} a {% endfilter %}",
    ],
)
def test_shared_syntax_is_left_as_written(source):
    assert to_jinja(source) == source


def test_a_guarded_variable_becomes_optional():
    translation = to_jinja("{% if note %}{{ note }}{% elseif xs.length === 1 %}{{ q }}{% endif %}")
    assert translation == (
        "{% if note is defined and note %}{{ note }}{% elif xs is defined and xs | length == 1 %}{{ q }}{% endif %}"
    )
    assert analyse(translation).optional == {"note", "xs"}


@pytest.mark.parametrize(
    ("source", "construct"),
    [
        ("{{ s | replace(r/a/g, 'b') }}", "the regex `r/a/g`"),
        ("{{ s | load }}", "the filter 'load'"),
        ("{{ xs.push(1) }}", "push"),
        ("{{ not a == b }}", "not a == b"),
        ("{{ s" + " | truncate(3)" * 30 + " }}", "longer than the limit"),
    ],
    ids=short,
)
def test_names_what_it_cannot_translate(source, construct):
    with pytest.raises(InvalidField, match=construct):
        to_jinja(source)
