from pathlib import Path

import pytest

from promptward import InvalidInput
from promptward.files.reading import parse_json
from promptward.files.yaml_parser import parse_yaml


def read(text):
    return parse_yaml(text, Path("f.yaml")).value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((word, word) for word in ("no", "Yes", "on", "1:30", "1_000", "2027-01-02", ".nan", "12e34567", "=")),
        *[("010", 10), ("1e3", 1000.0), ("0x1F", 31), ("-.5", -0.5), ("TRUE", True), ("~", None)],
        *[("'010'", "010"), ("!!str 5", "5"), ("{1: a, true: b}", {"1": "a", "true": "b"})],
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    parsed = read(f"key: {text}")["key"]
    assert (parsed, type(parsed)) == (value, type(value))


def test_real_comments_are_not_mistaken_for_cut_text():
    assert read("a: echo #cheap\nb: two words # note\nc: 'x y' #1\nd:") == {
        "a": "echo",
        "b": "two words",
        "c": "x y",
        "d": None,
    }


def test_an_old_value_may_follow_as_a_comment():
    assert read("a: 0.2 #0.7\nb: gpt-4o #4o-mini") == {"a": 0.2, "b": "gpt-4o"}


def test_anchors_and_merges():
    assert read("a: &a {x: 1, y: 1}\nb: {y: 2, <<: [*a, {x: 3, z: 3}]}")["b"] == {"x": 1, "y": 2, "z": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends(encoding):
    assert read("---\r\nkey: |\r\n  é\r\n  b\r\n".encode(encoding)) == {"key": "é\nb\n"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [1, 2\nc: 3", r"f.yaml:3: not valid YAML"),
        ("a: 1\nb: 2\na: 3", r"f.yaml:3: the key 'a' is already on line 1"),
        ("a: 1\ncontent: {{ q }}", r"f.yaml:2: .*in quotes"),
        ("a: {context: Within 30 days, no fee., q: x}", "'no fee.' reads as a key .* in quotes"),
        ("a: 1\r\né: order #48213?", "f.yaml:2: #48213. starts a comment"),
        ("a: Tag it\n  as #urgent".encode("utf-16"), "f.yaml:2: #urgent starts a comment"),
        ("a:\n\tb: 1", "not tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "tag"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: café".encode("cp1252"), "Save it as UTF-8"),
        ("[" * 100 + "]" * 100, "nested deeper than the limit of 64"),
        ("[" * 100_000, "nest"),
        (CHAIN, "nested deeper"),
        (BOMB, "aliases expand past the limit"),
        (f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 300}]", "aliases expand past the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_yaml_names_its_place(text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text)


def test_json():
    assert parse_json('{"a": "\\ud83d\\ude00"}', Path("f.json")) == {"a": "😀"}
    for text, message in [
        ('{"a": 1, "a": 2}', "twice"),
        ("[NaN]", "finite"),
        ("[" * 70 + "]" * 70, "nested"),
        ("[" * 99_999, "nested"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            parse_json(text, Path("f.json"))
