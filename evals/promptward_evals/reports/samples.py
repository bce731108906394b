"""A run's provenance, and its samples one by one."""

import json
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent

from promptward.content.judge import is_judged
from promptward.content.suite import Suite
from promptward.content.suite_changes import describe_assertion
from promptward.results.examples import steps_in
from promptward.results.runs import Run
from promptward.results.samples import Sample
from promptward.terminal import count, dollars, local_time, milliseconds, one_line, printable, table
from promptward_evals.graders.expectation import quoted
from promptward_evals.graders.tool_calls import calls_in
from promptward_evals.reports.parts import suite_title

_WIDTH = 300


def provenance_text(run: Run) -> str:
    rows = [
        [
            subject.title,
            subject.digest[:12],
            subject.model,
            subject.endpoint,
            json.dumps(subject.params, ensure_ascii=False),
            ", ".join(f"{name}@v{version}" if version else name for name, version in subject.tools.items()),
        ]
        for subject in run.subjects
    ]
    heading = f"Run {run.id}: {run.kind} {run.name} by {run.actor} at {local_time(run.at)}, {suite_title(run)}"
    for judge in run.terms.judges:
        rows.append(["judge", "", judge["model"], judge["endpoint"], json.dumps(judge.get("params", {})), ""])
    watched = f"\nThe application and its watched files: {run.terms.watched[:12]}" if run.terms.watched else ""
    return f"{one_line(heading)}\n{table(['version', 'digest', 'model', 'endpoint', 'params', 'tools'], rows)}{watched}"


def samples_text(run: Run, suite: Suite, samples: Sequence[Sample]) -> str:
    titles = {subject.side: subject.title for subject in run.subjects}
    lines = []
    for case_id, group in groupby(samples, lambda sample: sample.case):
        case = suite.by_id[case_id]
        lines.append(f"Case {case_id}")
        lines += [one_line(f"  {name}: {json.dumps(value, ensure_ascii=False)}") for name, value in case.vars.items()]
        lines += [one_line(f"  assert {describe_assertion(assertion)}") for assertion in case.assertions]
        for sample in group:
            lines += ["", *_sample_lines(titles[sample.side], sample)]
        lines.append("")
    return "\n".join(lines).rstrip() or "No samples are stored."


def _sample_lines(title: str, sample: Sample) -> list[str]:
    attempt, transcript = sample.attempt, sample.attempt.transcript
    facts = [milliseconds(attempt.latency_ms), f"cost {dollars(attempt.cost)}"]
    if attempt.first_token_ms is not None:
        facts.append(f"first token {milliseconds(attempt.first_token_ms)}")
    facts += ["replayed"] * attempt.replayed
    if attempt.input_tokens is not None and attempt.output_tokens is not None:
        facts.append(f"{attempt.input_tokens:,} + {attempt.output_tokens:,} tokens")
    facts += [transcript.model] if transcript.model else []
    facts += [count(sample.attempts, "attempt")] if sample.attempts > 1 else []
    phase = f" ({sample.phase})" if sample.phase != "main" else ""
    status = "passed by code, not judged" if sample.status == "missing" and sample.code_passed else sample.status
    lines = [one_line(f"  {title} run {sample.repeat + 1}{phase}: {status}; {', '.join(facts)}")]
    lines += [one_line(f"    retrieved: {quoted(passage, _WIDTH)}") for passage in transcript.context or ()]
    for step in steps_in(transcript.turns or ()):
        lines.append(
            one_line(f"    called {step['name']}({step['arguments']}) -> {quoted(step.get('result'), _WIDTH)}")
        )
    for call in calls_in(transcript.tool_calls) if transcript.composed else ():
        lines.append(one_line(f"    called {call}"))
    if transcript.output is not None:
        lines.append(indent(printable(transcript.output) or " ", "    | ", lambda _: True))
    elif not sample.checks:
        lines.append(one_line(f"    {transcript.error}"))
    if sample.transformed is not None:
        lines.append(one_line(f"    transformed: {json.dumps(sample.transformed, ensure_ascii=False)}"))
    lines += [one_line(f"    left {name}: {quoted(text, _WIDTH)}") for name, text in (transcript.files or {}).items()]
    for check in sample.checks:
        if not check.passed or is_judged(check.assertion):
            lines.append(one_line(f"    {check.assertion}{' passed' * bool(check.passed)}: {check.reason}"))
    return lines
