"""The suite file. `tests` and `defaultTest` have promptfoo's keys."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from promptward.content.formats import Params
from promptward.content.strict import Strict

NotNegative = Annotated[float, Field(ge=0)]

_RESTRICTS_TOOLS = re.compile(r"(allowed|only|enabled)?_?(tools|functions)|tool_?choice|function_?call", re.IGNORECASE)


def _advice_for_a_case(key: str) -> str | None:
    if _RESTRICTS_TOOLS.fullmatch(key):
        return " A case cannot restrict the tools, as it tests the choice among them. Results go in `toolResults`."
    return " A suite has one judge. Name it under `judge:`." if key == "provider" else None


class AssertionFormat(Strict):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: NotNegative | None = None
    metric: str | None = None
    config: dict[str, Any] | None = None
    transform: str | None = None
    normal_form: bool | str | None = Field(None, alias="normalizeUnicode")
    file: str | None = None
    provider: Any = None
    rubric_prompt: Any = Field(None, alias="rubricPrompt")
    context_transform: str | None = Field(None, alias="contextTransform")
    members: list[AssertionFormat] | None = Field(None, alias="assert")


class OptionsFormat(Strict):
    keep_lists: bool | None = Field(None, alias="disableVarExpansion")
    literal_vars: bool | None = Field(None, alias="literalVars")
    skip_default_assertions: bool | None = Field(None, alias="disableDefaultAsserts")
    transform: list[str] | None = None
    rubric_prompt: Any = Field(None, alias="rubricPrompt")
    factuality: dict[str, float] | None = None

    @classmethod
    def advice_on(cls, key: str) -> str:
        return _advice_for_a_case(key) or super().advice_on(key)

    @field_validator("transform", mode="before")
    @classmethod
    def _one_or_many(cls, transform: Any) -> Any:
        return [transform] if isinstance(transform, str) else transform


class ToolResultFormat(Strict):
    tool: str
    args: dict[str, Any] | None = None
    result: Any


class DefaultTestFormat(Strict):
    vars: dict[str, Any] | None = None
    assertions: list[AssertionFormat] | None = Field(None, alias="assert")
    threshold: NotNegative | None = None
    metadata: dict[str, Any] | None = None
    options: OptionsFormat | None = None
    scoring_function: str | None = Field(None, alias="assertScoringFunction")
    files: dict[str, str] | None = None
    tool_results: list[ToolResultFormat] | None = Field(None, alias="toolResults")

    @classmethod
    def advice_on(cls, key: str) -> str:
        return _advice_for_a_case(key) or super().advice_on(key)

    @field_validator("tool_results", mode="before")
    @classmethod
    def _by_name(cls, results: Any) -> Any:
        is_mapping = isinstance(results, dict)
        return [{"tool": name, "result": result} for name, result in results.items()] if is_mapping else results


class TestFormat(DefaultTestFormat):
    id: str | None = None
    description: str | None = None
    tags: list[str] | None = None
    required: bool = False
    category: str | None = None

    @field_validator("id", "description", mode="before")
    @classmethod
    def _numbers_name_cases_too(cls, name: Any) -> Any:
        return str(name) if type(name) is int else name

    @field_validator("tags", mode="before")
    @classmethod
    def _one_or_many(cls, tags: Any) -> Any:
        return [tags] if isinstance(tags, str) else tags


def _share(share: Any) -> Any:
    number = share.removesuffix("%").strip() if isinstance(share, str) and share.endswith("%") else ""
    return round(float(number) / 100, 12) if number.replace(".", "", 1).isdecimal() else share


Share = Annotated[float | None, BeforeValidator(_share)]


class GateFormat(Strict):
    threshold: Share = None
    repeats: int | None = None
    policy: Literal["beat", "not_worse"] | None = None
    max_cost: float | None = None
    max_p95_latency_ms: float | None = None


class MonitorFormat(Strict):
    auto_rollback: bool | None = None
    max_latency_ratio: float | None = None
    max_cost_ratio: float | None = None
    assertions: list[AssertionFormat] | None = Field(None, alias="assert")
    judge_sample: Share = None
    judge_budget: float | None = None


class PriceFormat(Strict):
    input: NotNegative
    output: NotNegative


class JudgeFormat(Strict):
    model: str | None = None
    params: Params | None = None
    thinking: Literal["low", "medium", "high"] | None = None
    instructions: str | None = None
    votes: int | None = None
    structured: bool | None = None
    embedding: str | None = None

    @classmethod
    def advice_on(cls, key: str) -> str:
        return " It goes under `params`." if key in Params.keys else super().advice_on(key)

    @field_validator("thinking", mode="before")
    @classmethod
    def _on_or_off(cls, thinking: Any) -> Any:
        word = str(thinking).lower()
        return "medium" if word in ("true", "on", "yes") else None if word in ("false", "off", "no", "none") else word


class AgentFormat(Strict):
    tools: str | None = None
    max_turns: int | None = None


class TargetFormat(Strict):
    python: str | None = None
    command: Any = None
    url: str | None = None
    headers: dict[str, str] | None = None
    cwd: str | None = None


class SuiteFormat(Strict):
    prompt: str | None = None
    description: str | None = None
    gate: GateFormat | None = None
    monitor: MonitorFormat | None = None
    judge: JudgeFormat | None = None
    agent: AgentFormat | None = None
    target: TargetFormat | None = None
    watch: list[str] | None = None
    prices: dict[str, PriceFormat] | None = None
    default_test: DefaultTestFormat | None = Field(None, alias="defaultTest")
    tests: Any
    adversarial: Any = None

    @field_validator("judge", mode="before")
    @classmethod
    def _only_a_model(cls, judge: Any) -> Any:
        return {"model": judge} if isinstance(judge, str) else judge

    @field_validator("watch", mode="before")
    @classmethod
    def _one_or_many(cls, paths: Any) -> Any:
        return [paths] if isinstance(paths, str) else paths

    @field_validator("target", mode="before")
    @classmethod
    def _by_its_look(cls, target: Any) -> Any:
        if not isinstance(target, str):
            return target
        if re.match(r"https?://|\{\{", target):
            return {"url": target}
        if target.startswith("exec:"):
            return {"command": target.removeprefix("exec:")}
        is_function = re.fullmatch(r"file://.*|\S+(\.py|:[\w.]+)", target)
        return {"python": target.removeprefix("python:")} if is_function else {"command": target}
