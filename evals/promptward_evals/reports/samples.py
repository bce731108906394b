"""A run's provenance, and its samples one by one."""

import json
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent

from promptward.content.suite import Suite
from promptward.content.suite_changes import describe_assertion
from promptward.results.runs import Run
from promptward.results.samples import Sample
from promptward.terminal import count, local_time, one_line, printable, table
from promptward_evals.reports.parts import dollars, milliseconds, suite_title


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
    return f"{one_line(heading)}\n{table(['version', 'digest', 'model', 'endpoint', 'params', 'tools'], rows)}"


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
    lines = [one_line(f"  {title} run {sample.repeat + 1}{phase}: {sample.status}; {', '.join(facts)}")]
    if transcript.output is not None:
        lines.append(indent(printable(transcript.output) or " ", "    | ", lambda _: True))
    elif not sample.checks:
        lines.append(one_line(f"    {transcript.error}"))
    if sample.transformed is not None:
        lines.append(one_line(f"    transformed: {json.dumps(sample.transformed, ensure_ascii=False)}"))
    return lines + [one_line(f"    {check.assertion}: {check.reason}") for check in sample.checks if not check.passed]
