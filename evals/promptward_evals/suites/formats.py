"""The suite file. `tests` and `defaultTest` have promptfoo's keys."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from promptward.content.strict import Strict

NotNegative = Annotated[float, Field(ge=0)]


class AssertionFormat(Strict):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: NotNegative | None = None
    metric: str | None = None
    config: dict[str, Any] | None = None
    transform: str | None = None
    normal_form: bool | str | None = Field(None, alias="normalizeUnicode")
    members: "list[AssertionFormat] | None" = Field(None, alias="assert")


class OptionsFormat(Strict):
    keep_lists: bool | None = Field(None, alias="disableVarExpansion")
    skip_default_assertions: bool | None = Field(None, alias="disableDefaultAsserts")
    transform: list[str] | None = None

    @field_validator("transform", mode="before")
    @classmethod
    def _one_or_many(cls, transform: Any) -> Any:
        return [transform] if isinstance(transform, str) else transform


class DefaultTestFormat(Strict):
    vars: dict[str, Any] | None = None
    assertions: list[AssertionFormat] | None = Field(None, alias="assert")
    threshold: NotNegative | None = None
    metadata: dict[str, Any] | None = None
    options: OptionsFormat | None = None
    scoring_function: str | None = Field(None, alias="assertScoringFunction")


class TestFormat(DefaultTestFormat):
    id: str | None = None
    description: str | None = None
    tags: list[str] | None = None
    required: bool = False

    @field_validator("id", "description", mode="before")
    @classmethod
    def _numbers_name_cases_too(cls, name: Any) -> Any:
        return str(name) if type(name) is int else name

    @field_validator("tags", mode="before")
    @classmethod
    def _one_or_many(cls, tags: Any) -> Any:
        return [tags] if isinstance(tags, str) else tags


class GateFormat(Strict):
    threshold: float | None = None
    repeats: int | None = None
    policy: Literal["beat", "not_worse"] | None = None
    max_cost: float | None = None
    max_p95_latency_ms: float | None = None

    @field_validator("threshold", mode="before")
    @classmethod
    def _percentage(cls, share: Any) -> Any:
        number = share.removesuffix("%").strip() if isinstance(share, str) and share.endswith("%") else ""
        return round(float(number) / 100, 12) if number.replace(".", "", 1).isdecimal() else share


class PriceFormat(Strict):
    input: NotNegative
    output: NotNegative


class SuiteFormat(Strict):
    prompt: str | None = None
    description: str | None = None
    gate: GateFormat | None = None
    judge: str | None = None
    prices: dict[str, PriceFormat] | None = None
    default_test: DefaultTestFormat | None = Field(None, alias="defaultTest")
    tests: Any
