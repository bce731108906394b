"""What scripts and exports are told about a case and its reply, under promptfoo's names."""

import json
from collections.abc import Sequence
from typing import Any

from promptward.content.suite import Case
from promptward.results.samples import Attempt, Check
from promptward_evals.graders.replies import Answer


def _present(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def described_test(case: Case) -> dict[str, Any]:
    always = {"id": case.id, "vars": case.vars, "assert": case.assertions, "metadata": case.metadata}
    return always | _present(description=case.description, threshold=case.threshold)


def token_usage(input_tokens: int | None, output_tokens: int | None) -> dict[str, Any]:
    total = None if input_tokens is None or output_tokens is None else input_tokens + output_tokens
    return _present(prompt=input_tokens, completion=output_tokens, total=total)


def described_response(attempt: Attempt, output: Any) -> dict[str, Any]:
    transcript = attempt.transcript
    extras = transcript.extras or {}
    usage = token_usage(attempt.input_tokens, attempt.output_tokens) | extras.get("tokenUsage", {})
    return extras | _present(
        output=output,
        error=transcript.error,
        tokenUsage=usage,
        cost=attempt.cost,
        cached=attempt.replayed,
        latencyMs=attempt.latency_ms,
        timeToFirstTokenMs=attempt.first_token_ms,
        finishReason=transcript.finish_reason,
        isRefusal=transcript.refused,
        toolCalls=transcript.tool_calls,
        turns=transcript.turns,
        context=transcript.context,
        reasoning=transcript.reasoning,
        model=transcript.model,
        metadata=transcript.metadata or {},
    )


def described_checks(assertions: Sequence[dict[str, Any]], checks: Sequence[Check]) -> list[dict[str, Any]]:
    """A set is followed by its members."""
    described = []
    for assertion, check in zip(assertions, checks, strict=False):
        if assertion["type"] != check.assertion:
            continue
        members = described_checks(assertion.get("assert", ()), check.members or ())
        reason = check.reason or "Assertion passed"
        result = {"pass": bool(check.passed), "score": check.score, "reason": reason, "assertion": assertion}
        described += [result | _present(namedScores=check.metrics, componentResults=members or None), *members]
    return described


def script_context(case: Case, answer: Answer, config: Any) -> dict[str, Any]:
    request = answer.request
    response = described_response(answer.attempt, answer.output if answer.whole is None else answer.whole)
    own = {"id": request.prompt.model, "label": "", "config": request.prompt.params}
    return {
        "vars": case.vars,
        "prompt": json.dumps(request.messages, indent=2, ensure_ascii=False) if request.text is None else request.text,
        "test": described_test(case) | {"options": case.options},
        "config": config or {},
        "provider": getattr(request, "provider", own),
        "providerResponse": response,
        "metadata": response["metadata"],
        **_present(files=answer.attempt.transcript.files),
    }
