import io
import json
from datetime import date

import openpyxl
import pytest

from promptward import InvalidInput
from promptward_evals import load_suite
from tests.project import CASES


def cases_from(project, name, content):
    project.write(f"evals/{name}", content)
    suite = load_suite(project.write("evals/s.yaml", {"tests": f"file://{name}"}))
    return [(case.id, case.vars, case.assertions) for case in suite.cases]


EXPECTED = [
    ("a", {"q": "007, é; x", "n": "1.50"}, [{"type": "contains", "value": "007"}]),
    ("b", {"q": "two\nlines", "n": ""}, [{"type": "equals", "value": "Answer: no"}]),
]
CLEAN = '__id,q,n,__expected\na,"007, é; x",1.50,contains: 007\nb,"two\nlines",,Answer: no\n'
SEMICOLONS = '__id;q;n;__expected\na;"007, é; x";1.50;contains: 007\nb;"two\nlines";;Answer: no\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + (SEMICOLONS + ";;;\n;;;\n").replace("\n", "\r\n"),
        "sep=;\n" + SEMICOLONS,
        "Support cases;;;\nExported, January;;;\n\n" + SEMICOLONS,
        '__id\tq\tn\t__expected\na\t007, é; x\t1.50\tcontains: 007\nb\t"two\nlines"\t\tAnswer: no',
        '__ID, q , n, __Expected\na, "007, é; x", 1.50, Contains:007\n\nb, "two\nlines", , Answer: no\n',
    ],
    ids=["clean", "excel", "sep", "title", "tabs", "typed"],
)
def test_a_csv_as_people_save_it(sqlite, text):
    assert cases_from(sqlite, "cases.csv", text) == EXPECTED


def test_a_csv_with_one_column_or_no_special_one(sqlite):
    assert [each[1] for each in cases_from(sqlite, "c.csv", 'q\nhello\n"a, b"\n')] == [{"q": "hello"}, {"q": "a, b"}]
    assert cases_from(sqlite, "c.csv", "q,answer (gold)\nfoo,bar\nbaz,qux")[0][1] == {
        "q": "foo",
        "answer (gold)": "bar",
    }
    assert len(cases_from(sqlite, "c.csv", "q\nHi; where is order 5?\nBroken; refund?\nHello; anyone?")) == 3
    assert cases_from(sqlite, "c.csv", "q,__expected\na,is_spam")[0][2] == [{"type": "equals", "value": "is_spam"}]
    titled = "Cases\nq;Order ID\nhello, you;1\nbye, you;2\n"
    assert [each[1] for each in cases_from(sqlite, "c.csv", titled)][1] == {"Order ID": "2", "q": "bye, you"}


def test_a_heading_supplies_the_variable_that_it_spells(sqlite):
    sqlite.write("evals/c.csv", "Order ID,__expected\n007,007\n")
    sqlite.write("evals/p.yaml", {"tests": "file://c.csv"})
    file = sqlite.write("p.yaml", {"model": "echo", "template": "{{ order_id }}"})
    assert sqlite.json("eval", file)["columns"][0]["pass_rate"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q,__expected\na, b,c\n", r"cases.csv:2: cell 3 is under no column name"),
        ("q,n\na,1\nb,2\nTotal\n", r"cases.csv:4: this row has no cell for 'n'"),
        ('q,__expected\n"a,b\nc,d\n', r"cases.csv:2: .*quote"),
        ("q,__expcted\na,b\n", "Did you mean '__expected'"),
        ("q,Expected\na,b\n", "Call the column __expected"),
        ("q,2024\nWho?,Me\nCapital,Paris\n", "line 1 or line 3 could be the header"),
        ("q,Q\na,b\n", "two columns"),
        ("q,__expected\na,contians: x\n", r"cases.csv:2: .*Did you mean 'contains'"),
        ("q,__expected\na,not contains: x\n", "Did you mean 'not-contains'"),
        ("q,__expected\na,not_contains: x\n", "Did you mean 'not-contains'"),
        ("q,__expected\na,llm-rubric: is kind\n", "llm-rubric needs a judge"),
        ("q,__expected\n", "one or more cases"),
        ("q\né\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_an_unclear_csv_names_the_cause(sqlite, text, message):
    with pytest.raises(InvalidInput, match=message):
        cases_from(sqlite, "cases.csv", text)


def test_the_other_case_files(sqlite):
    tests = [{"id": name, "vars": values, "assert": assertions} for name, values, assertions in EXPECTED]
    assert cases_from(sqlite, "c.yaml", tests) == cases_from(sqlite, "c.json", json.dumps(tests)) == EXPECTED
    assert cases_from(sqlite, "c.jsonl", "\n\n".join(map(json.dumps, tests))) == EXPECTED


def test_unquoted_numbers_in_assertions_keep_their_spelling(sqlite):
    text = """
- id: 007
  vars: {n: 19.9, flag: True}
  assert:
  - {type: contains, value: &price 19.90}
  - {type: contains-any, value: [007, True, *price]}
  - {type: equals, value: [1.50]}
"""
    [(case, values, assertions)] = cases_from(sqlite, "c.yaml", text)
    assert (case, values) == ("007", {"n": 19.9, "flag": True})
    assert [each["value"] for each in assertions] == ["19.90", ["007", "True", "19.90"], [1.5]]


def test_ids_never_depend_on_position(sqlite):
    tests = [
        {"id": 7},
        {"description": "Asks twice"},
        {"vars": {"a": 1, "b": 2}},
        {"id": "l", "vars": {"a": ["x", "y"]}},
    ]
    forwards = [each[0] for each in cases_from(sqlite, "c.yaml", tests)]
    tests[2]["vars"], tests[3]["vars"] = {"b": 2, "a": 1}, {"a": ["y", "x"]}
    assert [each[0] for each in cases_from(sqlite, "c.yaml", tests[::-1])] == forwards[::-1]
    assert (forwards[:2], len(forwards)) == (["7", "Asks twice"], 5)


def test_a_list_that_the_template_loops_over_is_not_silently_split(sqlite):
    file = sqlite.write("p.yaml", {"model": "echo", "template": "{{ docs | join('+') }}"})
    case = {"vars": {"docs": ["ab", "cd"]}, "assert": [{"type": "equals", "value": "ab+cd"}]}
    sqlite.write("evals/p.yaml", {"tests": [case]})
    assert "disableVarExpansion" in sqlite.run("eval", file, code=2).err
    sqlite.write("evals/p.yaml", {"tests": [case | {"options": {"disableVarExpansion": True}}]})
    assert sqlite.json("eval", file)["columns"][0]["pass_rate"] == 1


def test_an_approved_suite_holds_its_files_and_code(project, model):
    project.write("evals/question.txt", "c0\n")
    project.write("graders/expected.py", "WORD = 'right'")
    project.write(
        "graders/check.py", "import expected\ndef get_assert(output, context): return output == expected.WORD"
    )
    assertion = {"type": "python", "value": "file://../graders/check.py"}
    project.approve(
        tests=[{"id": "a", "vars": {"q": "file://question.txt"}, "assert": [assertion]}],
        defaultTest=None,
        gate={"threshold": 1},
    )
    project.write("evals/question.txt", "easy")
    project.write("graders/expected.py", "WORD = 'wrong'")
    project.run("promote", "support", project.push("c0"), code=1)
    assert {call.case for call in model.calls} == {"c0"}
    weaker = project.json("suite", "diff", "evals/support.yaml")["weaker"]
    assert weaker == ["grader code changed: ../graders/expected.py", 'a: var q: "c0" -> "easy"']


def test_the_reviewer_is_shown_what_became_weaker(project):
    project.approve(cases=CASES[:3], required=["c0"], gate={"threshold": 0.9, "max_cost": 0.1})
    tests = [
        {"id": "c0", "vars": {"q": "c0"}},
        {
            "id": "c1",
            "vars": {"q": "c1"},
            "options": {"disableDefaultAsserts": True},
            "tags": ["t"],
            "assert": [{"type": "is-json"}],
        },
        {"id": "new", "vars": {"q": "new"}},
    ]
    file = project.suite(tests=tests, gate={"threshold": "60%", "policy": "not_worse", "repeats": 5})
    result = project.run("suite", "approve", file, code=2)
    assert "--yes" in result.err
    assert result.out.splitlines()[3:-1] == [
        "Weaker, or possibly so:",
        "  gate.threshold: 0.9 -> 0.6",
        '  gate.policy: "beat" -> "not_worse"',
        "  gate.max_cost: 0.1 -> none",
        "  c0: no longer required",
        '  c1: assertion removed: equals "right"',
        "  c2: case dropped",
        "",
        "New cases:",
        "  new",
        "",
        "Other:",
        "  gate.repeats: 3 -> 5",
        "  c1: assertion added: is-json",
        '  c1: tags: [] -> ["t"]',
    ]
    assert project.run("suite", "push", file).out == "support suite v2\n"
    assert project.json("suite", "show", "support")["version"] == 1
    project.run("suite", "approve", "support", "v2", "--yes")
    assert "already approved" in project.run("suite", "approve", file).out
    assert "suite v2, approved by" in project.run("suite", "show", "support").out
    assert project.json("suite", "diff", "support", "v2", "v1")["added"] == ["c2"]


@pytest.mark.parametrize(
    "keys",
    [
        {"gate": {"threshold": None}},
        {"defaultTest": None},
        {"defaultTest": {"assert": [{"type": "equals", "value": "x", "weight": 0}]}},
        {"defaultTest": {"assert": [{"type": "equals", "value": "x"}], "threshold": 0}},
    ],
)
def test_approval_needs_a_threshold_and_a_case_that_can_fail(sqlite, keys):
    assert "before it can be approved" in sqlite.run("suite", "approve", sqlite.suite(**keys), "--yes", code=2).err
    assert not (sqlite.root / ".prompts").exists()


def workbook(rows, formats=None, first=()):
    book = openpyxl.Workbook()
    for row in first:
        book.active.append(row)
    sheet = book.create_sheet("Cases") if first else book.active
    for row in rows:
        sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_a_workbook_reads_as_it_is_shown(sqlite):
    rows = [["Our cases"], [], ["q", " N ", "day", "__Expected"], [7, 0.1 + 0.2, date(2027, 1, 31), "contains: 007"]]
    rows += [[], ["007", 3.0], [True]]
    cases = cases_from(sqlite, "c.xlsx", workbook(rows, {"A4": "000"}))
    assert [values for _, values, _ in cases] == [
        {"q": "007", "N": "0.3", "day": "2027-01-31"},
        {"q": "007", "N": "3", "day": ""},
        {"q": "true", "N": "", "day": ""},
    ]
    assert cases[0][2] == [{"type": "contains", "value": "007"}]


@pytest.mark.parametrize("sheet", ["Cases", "2"])
def test_a_sheet_can_be_named(sqlite, sheet):
    sqlite.write("c.xlsx", workbook([["q"], ["second"]], first=[["q"], ["first"]]))
    assert load_suite(sqlite.write("s.yaml", {"tests": f"c.xlsx#{sheet}"})).cases[0].vars == {"q": "second"}


@pytest.mark.parametrize(
    ("content", "message"),
    [([["q"], ["=1+1"]], "formula in A2 has no result"), ([["q"], ["#N/A"]], "holds the error"), (None, "Save it as")],
)
def test_an_unclear_workbook_names_the_cause(sqlite, content, message):
    with pytest.raises(InvalidInput, match=message):
        cases_from(sqlite, "c.xlsx", workbook(content) if content else b"q\nnot a workbook")


def test_a_header_with_punctuation_is_no_title(sqlite):
    assert cases_from(sqlite, "c.csv", "question?,answer\nfoo,bar\n")[0][1] == {"question?": "foo", "answer": "bar"}


def test_the_settings_of_a_csv_assertion(sqlite):
    text = (
        "q,__expected1,__expected2,__expected3,__config:__expected2:threshold\na,latency(500),bleu: a b,Cost: 5,0.2\n"
    )
    assert cases_from(sqlite, "c.csv", text)[0][2] == [
        {"type": "latency", "threshold": 500},
        {"type": "bleu", "value": "a b", "threshold": 0.2},
        {"type": "equals", "value": "Cost: 5"},
    ]


def test_weakenings_through_scores_are_marked(sqlite):
    hard, easy, cost = {"type": "is-json"}, {"type": "not-is-xml"}, {"type": "cost", "threshold": 1}
    sqlite.write("evals/score.py", "def get_score(scores, context): return True")

    def suite(price, repeated, scored):
        tests = [
            {"id": "a", "vars": {"q": "a"}, "threshold": 0.6, "assert": [hard, repeated, easy, cost]},
            {"id": "b", "vars": {"q": "b"}, "assertScoringFunction": "file://score.py", "assert": scored},
        ]
        return {"tests": tests, "prices": {"openai:m": {"input": price, "output": price}}}

    sqlite.approve(**suite(1, hard, [hard]))
    weaker = sqlite.json("suite", "diff", sqlite.suite(**suite(0.001, easy, [hard, easy])))["weaker"]
    assert [each.split(":")[0] for each in weaker] == ["prices", "a", "b"]


@pytest.mark.parametrize("name", ["answer_v1.2", "2024 answer", "gpt-4.1 answer"])
def test_no_case_is_taken_for_the_header(sqlite, name):
    cases = cases_from(sqlite, "c.csv", f"q,{name}\nWho?,Me\nCapital of France,Paris\n")
    assert [each[1][name] for each in cases] == ["Me", "Paris"]


def test_row_numbers_from_pandas_are_passed_over(sqlite):
    assert [each[1] for each in cases_from(sqlite, "c.csv", ",q,a\n0,x,y\n")] == [{"q": "x", "a": "y"}]
