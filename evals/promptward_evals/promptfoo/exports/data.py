"""Results for programs, in promptfoo's shape."""

import json
from collections import Counter
from typing import Any

from promptward_evals.promptfoo.exports.rows import FAILED, MISSING, PASSED, Results, Row
from promptward_evals.providers.answers import count
lazy from promptward.files.yaml_writer import as_yaml


def json_text(results: Results) -> str:
    return json.dumps(_document(results), ensure_ascii=False, indent=2 if len(results.rows) <= 1000 else None) + "\n"


def jsonl_text(results: Results) -> str:
    return "".join(f"{json.dumps(row)}\n" for row in results.rows)


def yaml_text(results: Results) -> str:
    return as_yaml(_document(results))


def _document(results: Results) -> dict[str, Any]:
    run = results.report.run
    prompts = [each | {"metrics": _metrics(results.of_column(index))} for index, each in enumerate(results.columns)]
    counts = {"successes": results.count(PASSED), "failures": results.count(FAILED), "errors": results.count(MISSING)}
    stats = counts | {"tokenUsage": _tokens(results.rows)}
    body = {"version": 3, "timestamp": run.at.isoformat(), "prompts": prompts, "results": results.rows, "stats": stats}
    names = list(dict.fromkeys(name for row in results.rows for name in row["vars"]))
    return {"evalId": str(run.id), "results": body, "config": results.config, "shareableUrl": None, "vars": names}


def _metrics(rows: list[Row]) -> dict[str, Any]:
    outcomes = Counter(row["failureReason"] for row in rows)
    checks = [each["pass"] for row in rows for each in (row["gradingResult"] or {}).get("componentResults", ())]
    named: dict[str, list[float]] = {}
    for row in rows:
        for name, score in row["namedScores"].items():
            named.setdefault(name, []).append(score)
    costs = [row["cost"] for row in rows if row["failureReason"] != MISSING]
    return {
        "score": sum(row["score"] for row in rows),
        "testPassCount": outcomes[PASSED],
        "testFailCount": outcomes[FAILED],
        "testErrorCount": outcomes[MISSING],
        "testCacheHitCount": sum(row.get("response", {}).get("cached", False) for row in rows),
        "assertPassCount": checks.count(True),
        "assertFailCount": checks.count(False),
        "totalLatencyMs": sum(row["latencyMs"] for row in rows),
        "tokenUsage": _tokens(rows),
        "namedScores": {name: sum(scores) for name, scores in named.items()},
        "namedScoresCount": {name: len(scores) for name, scores in named.items()},
        "cost": None if None in costs else sum(costs),
    }


def _tokens(rows: list[Row]) -> dict[str, int]:
    """Tokens of replayed replies count as `cached`, and in the total."""
    usage = dict.fromkeys(("prompt", "completion", "cached", "total", "numRequests"), 0)
    for response in (row["response"] for row in rows if "response" in row):
        tokens = response["tokenUsage"]
        counted = {"cached": tokens.get("total", 0), "total": tokens.get("total", 0)}
        given = counted if response["cached"] else tokens | {"numRequests": 1}
        for name in usage:
            usage[name] += count(given.get(name)) or 0
    return usage
