"""What a judge is shown of a sample, in a form that cannot speak to it."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from promptward.content.digest import digest_of
from promptward.content.suite import Case
from promptward.content.values import values_for
from promptward.results.examples import steps_in
from promptward_evals.graders.replies import Answer

# Servers of open models read these in a message's text as the end of a turn.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜][^<>\s]{1,40}>|[^<>\s]{1,40}\|>|/?s>|[be]os>|(start|end)_of_turn>|<?/?SYS>)|\[(?=/?(INST|SYSTEM_PROMPT)\])"
)
_IMAGE = re.compile(r"data:image/[\w+.-]+;base64,")
_ID_CHARACTERS = 16


class Material(NamedTuple):
    """`inputs` are the case's vars. The prompt under test is left out, or a version could address its own judge.

    `steps` are the tool calls that led to the output, with their results.
    """

    output: str
    inputs: Mapping[str, Any]
    context: list[str] | None = None
    steps: list[dict[str, Any]] | None = None


def material_of(case: Case, answer: Answer, picked: Any) -> Material:
    """The context is what the assertion `picked`, else what the target retrieved, else the var."""
    transcript = answer.attempt.transcript
    sources = picked, transcript.context, values_for(case.vars, ["context"]).get("context")
    context = next((passages_in(each) for each in sources if each is not None), None)
    return Material(answer.text, case.vars, context, steps_in(transcript.turns or ()))


def passages_in(context: Any) -> list[str]:
    """Retrievers give text, or documents that hold it."""

    def text(item: Any) -> str:
        keys = (key for key in ("page_content", "text", "content") if isinstance(item, dict) and key in item)
        return text_of(next((item[key] for key in keys), item))

    return list(map(text, context if isinstance(context, list) else [context]))


def text_of(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "(an image)" if _IMAGE.match(value) else value


def listed(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{name}: {text_of(value)}" for name, value in values.items())


def fenced(blocks: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """An id, and each block between tags that end in it. No text can hold a digest of itself, so none can close one."""
    mark = digest_of(list(blocks.items()))[:_ID_CHARACTERS]
    return mark, {name: f"<{name}-{mark}>\n{text}\n</{name}-{mark}>" for name, text in blocks.items()}


def inert(text: str) -> str:
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)
