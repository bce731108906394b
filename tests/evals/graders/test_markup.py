import pytest

from promptward.errors import InvalidField
from promptward_evals.graders.markup import contains_html, contains_xml, is_html, is_xml

BUILDERS = {"is-xml": is_xml, "has-xml": contains_xml, "is-html": is_html, "has-html": contains_html}


@pytest.mark.parametrize(
    ("output", "passing"),
    [
        ("", ""),
        ("a < b and c > d", ""),
        ("<bo@example.com>", ""),
        ("AT&amp;T", ""),
        ("<!-- c --> &amp;", "has-html"),
        ("<br>", "is-html has-html"),
        ("<br/>text", "has-xml has-html"),
        ("<p>one<p>two", "is-html has-html"),
        ("<div><p>Hi</p></div>", "is-xml has-xml is-html has-html"),
        ("<my-el>x</my-el>", "is-xml has-xml is-html has-html"),
        ("<foo>x</foo>", "is-xml has-xml has-html"),
        ("<html>text</html>", "is-xml has-xml has-html"),
        ("<body>x</body>\nHope this helps!", "has-xml is-html has-html"),
        ("Here: <body>x</body> done", "has-xml has-html"),
        ("<table>x</table>", "is-xml has-xml has-html"),
        ("<p>a<div>b</div>c</p>", "is-xml has-xml has-html"),
        ('<script>if (a<b) x="</div>"</script>', "is-html has-html"),
        ('<?xml version="1.0"?><a x="1"/>', "is-xml has-xml has-html"),
        ("<a>x & y</a>", "has-xml is-html has-html"),
        ("<a><b></a></b>", "is-html has-html"),
        ("<x:a/>", "has-xml"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "has-xml has-html"),
    ],
)
def test_verdicts_are_promptfoos(output, passing):
    assert [name for name, build in BUILDERS.items() if build(None).test(output) is True] == passing.split()


@pytest.mark.parametrize("build", [is_xml, contains_xml])
@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("a.b, a.@_id, a.#text", True),
        ({"requiredElements": ["a.b.1.c"]}, True),
        (["a.b", "b"], 'it lacks ["b"]'),
        ("a.b.0.c", 'it lacks ["a.b.0.c"]'),
    ],
)
def test_required_elements(build, value, result):
    assert build(value).test('<a id="1">text<b/><b><c/></b></a>') == result


def test_required_elements_may_be_in_sibling_fragments():
    assert contains_xml("why,answer").test("<why>hm</why> so <answer>4</answer>") is True


def test_unlike_in_promptfoo_a_path_may_go_through_a_repeated_element():
    assert is_xml("a.b.c").test("<a><b><c/></b><b><c/></b></a>") is True


@pytest.mark.parametrize("value", [3, {"required": ["a"]}, "a,,b", [1]])
def test_a_wrong_value_is_refused(value):
    with pytest.raises(InvalidField, match="element paths"):
        is_xml(value)


@pytest.mark.parametrize("build", BUILDERS.values())
@pytest.mark.parametrize("unit", ["<", "<x ", "<x y='", "<!--", "\ud800", "\0", "<x>"])
def test_hostile_text_fails_without_an_error(build, unit):
    assert build(None).test(unit * 20_000) is not True


def test_too_many_tags_are_not_checked():
    with pytest.raises(TimeoutError, match="200,000"):
        contains_xml(None).test("<a/>" * 200_001)
