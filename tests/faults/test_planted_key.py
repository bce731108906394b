"""The provider sends the API key back wherever it can, and it is found nowhere afterwards."""

import html
import itertools
import json
import logging
import re
from contextlib import closing

import pytest

from promptward import Client
from promptward.registry import Registry
from tests.conftest import KEY
from tests.evals.judge import judging
from tests.fake_model import Raw, completion, error
from tests.pages.visitor import Visitor
from tests.servers import serving, working

# JSON may write any character as an escape, and some servers do.
ESCAPED = KEY.replace("-", "\\u002d").encode()


def echoing():
    def answer(call):
        assert call.headers["authorization"] == f"Bearer {KEY}"
        turn = next(turns)
        if call.case == "c1" and "outage" in call.system:
            reply = error(500, f"Broken for {KEY}")
        elif call.case == "c2":
            reply = error(400, f"Too long for {KEY}", code="context_length_exceeded")
        elif judging.is_judge(call):
            reply = completion(judging.verdict(True, reason=f"Polite, says {KEY}"))
        elif call.case == "c3":
            tool = {"id": KEY, "type": "function", "function": {"name": KEY, "arguments": json.dumps({KEY: KEY})}}
            reply = completion(None, "tool_calls", tool_calls=[tool])
        else:
            reply = completion(f"right, {KEY}", reasoning_content=f"Think of {KEY}")
        body = json.dumps(reply.body | {"model": KEY}).encode()
        return Raw(reply.status, body.replace(KEY.encode(), ESCAPED) if turn % 2 else body, reply.headers | {"x": KEY})

    turns = itertools.count()
    return answer


def every_page(server):
    """All that links lead to. Of those that differ only in their query, a few."""
    with closing((visitor := Visitor(server.url, server.token)).client):
        pages, waiting = {}, ["/", *(f"/runs/{run}/case?id=c{case}" for run in (1, 2) for case in range(4))]
        while waiting:
            path = waiting.pop()
            if path not in pages and sum(each.startswith(path.partition("?")[0] + "?") for each in pages) < 6:
                pages[path] = visitor.client.get(path, headers={"accept": "text/html"}).text
                waiting[:0] = map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', pages[path]))
        return pages


@pytest.mark.on_a_database
def test_the_key_is_in_no_database_cache_log_output_export_or_page(project, model, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("PROMPTS_CACHE_DIR", str(project.root / "cache"))
    found, model.answer = {}, echoing()

    def run(command, code=0):
        found[len(found), command] = str(project.run(*command.split(), code=code))

    judging.approve(project, cases=[f"c{number}" for number in range(6)], gate={"threshold": 0.1, "repeats": 2})
    project.push(), project.push("outage")
    run("promote support v1")
    run("eval support v1 v2", 3)
    judged = {"type": "llm-rubric", "value": "Polite", "provider": judging.JUDGE}
    tests = [{"vars": {"q": f"c{number}"}, "assert": [judged, {"type": "equals", "value": "a"}]} for number in range(4)]
    project.config(providers=["openai:gpt-4o-mini"], tests=tests)
    for _ in ("called", "cached"):
        run("eval -o out.json -o out.csv -o out.html", 100)
    with serving(project.url) as server, working(project.url):
        server.use(project, monkeypatch)
        run("promote support v2", 3)
        model.answer = lambda call: error(401, f"Incorrect API key provided: {KEY}")
        run("promote support v2 --json", 3)
        for number in range(1, len(project.json("runs")) + 1):
            run(f"show {number}"), run(f"show {number} --json")
        run("show 2 --case c1"), run("history support"), run("export")
        with Client() as client:
            client.get("support")
        found |= (pages := every_page(server))
        found["metrics"] = server.request("GET", "/metrics").text
        # While it is open, SQLite's log of writes is there too.
        files = {path: path.read_bytes().decode("latin-1") for path in project.root.rglob("*") if path.is_file()}
    if project.url.startswith("postgresql"):
        for schema, table in project.sql("SELECT schemaname, relname FROM pg_stat_user_tables"):
            found[schema, table] = str(project.sql(f"SELECT * FROM {schema}.{table}"))
    with Registry(project.url) as registry:
        export = b"".join(registry.export()).decode()
    # The places were reached: what stands for the key is there.
    for text in (export, pages["/runs/1/case?id=c0"], files[project.root / "out.json"]):
        assert "right, [redacted]" in text
    assert all(f"{words} [redacted]" in export for words in ("Broken for", "Too long for", "says", "provided:"))
    assert any("cache" in path.relative_to(project.root).parts for path in files)
    assert [place for place, text in (found | files | {"log": caplog.text}).items() if KEY[-16:] in text] == []
