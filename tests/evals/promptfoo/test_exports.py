import csv
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import yaml

HOSTILE = ["=HYPERLINK(1)", "+cmd", " @x", "-2+3", "<script>alert(1)</script>", "]]>\x1b[2J\0", "007", "-5", "1e3"]


@pytest.fixture
def written(sqlite):
    """Writes a run with a pass, a failure and a missing sample for each hostile text."""

    def write(name):
        check = {"type": "contains", "value": "yes", "metric": "=m"}
        tests = [{"description": text, "vars": {"q": text}, "assert": [check]} for text in HOSTILE]
        providers = ["echo", {"id": "exec:false", "prompts": ["<b>"]}]
        config = {"prompts": [{"raw": "yes", "label": "<b>"}, "{{q}}"], "providers": providers, "tests": tests}
        sqlite.write("c.json", json.dumps(config | {"description": "<i>"}))
        sqlite.run("eval", "-c", "c.json", "-o", name, code=3)
        return (sqlite.root / name).read_bytes().decode()

    return write


def test_json_has_promptfoos_shape(written):
    document = json.loads(written("r.json"))
    results, size = document["results"], len(HOSTILE)
    assert [results["stats"][key] for key in ("successes", "failures", "errors")] == [size] * 3
    assert [each["metrics"]["testPassCount"] for each in results["prompts"]] == [size, 0, 0]
    passed, failed, missing = results["results"][:3]
    assert (passed["success"], passed["score"], passed["failureReason"], "error" in passed) == (True, 1, 0, False)
    assert (failed["prompt"]["raw"], failed["vars"], failed["namedScores"]) == (
        HOSTILE[0],
        {"q": HOSTILE[0]},
        {"=m": 0},
    )
    [component] = failed["gradingResult"]["componentResults"]
    assert (component["pass"], component["assertion"]["type"], failed["failureReason"]) == (False, "contains", 1)
    assert (missing["provider"]["id"], missing["promptIdx"], missing["failureReason"]) == ("exec:false", 2, 2)


def test_jsonl_and_yaml_hold_the_same_rows(written):
    for rows in (
        map(json.loads, written("r.jsonl").splitlines()),
        yaml.safe_load(written("r.yaml"))["results"]["results"],
    ):
        assert [row["vars"]["q"] for row in rows][::3] == HOSTILE


def test_csv_holds_no_formula(written):
    header, *rows = csv.reader(written("r.csv").splitlines(keepends=True))
    assert header[:6] == ["Description", "q", "[echo] <b>", "Status", "Score", "Named Scores"]
    assert [row[1] for row in rows] == [
        *(f"'{each}" for each in HOSTILE[:4]),
        HOSTILE[4],
        "]]>\x1b[2J\\x00",
        *HOSTILE[6:],
    ]
    assert [cell for cell in rows[0] if cell in ("PASS", "FAIL", "ERROR")] == ["PASS", "FAIL", "ERROR"]
    assert not [cell for row in (header, *rows) for cell in row if cell.lstrip().startswith(("=", "+", "@"))]


def test_html_holds_no_markup_of_the_users(written):
    parser, tags, texts = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(written("r.html"))
    assert not tags & {"script", "i"}
    assert {HOSTILE[4], "<i>", "[echo] <b>"} <= set(texts)


def test_junit_tells_missing_from_failed(written):
    root, size = ElementTree.fromstring(written("r.junit.xml")), len(HOSTILE)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == [str(3 * size), str(size), str(size)]
    assert [[child.tag for child in suite[0]] for suite in root] == [[], ["failure"], ["error"]]
