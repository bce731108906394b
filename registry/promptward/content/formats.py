"""The formats in which people write prompts and tools."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from promptward.content.schemas import validator_for
from promptward.content.strict import Strict, invalid
from promptward.errors import InvalidField

JsonObject = dict[str, JsonValue]

# Whoever may push must not redirect a request or its key, and some gateways read these from the body.
_RESERVED_IN_BODY = frozenset(
    {"model", "messages", "tools", "response_format", "stream", "n", "api_key", "api_base", "base_url"}
    | {"headers", "extra_headers", "user_config", "input", "contents", "prompt", "background"}
    # These have the provider itself pass the conversation to an address of the author's choice.
    | {"mcp_servers", "mcpservers", "data_sources", "datasources", "webhook_url"}
)


def _check_schema(schema: Any, *at: str) -> None:
    try:
        validator_for(schema)
    except InvalidField as error:
        raise invalid(error.problem, *at) from error


class Params(Strict):
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: int | None = None
    min_p: float | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    max_completion_tokens: Annotated[int, Field(gt=0)] | None = None
    stop: list[str] | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repetition_penalty: float | None = None
    logit_bias: dict[str, int] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    service_tier: str | None = None
    tool_choice: JsonValue = None
    parallel_tool_calls: bool | None = None
    extra_body: JsonObject | None = None

    @classmethod
    def advice_on(cls, key: str) -> str:
        return f"{super().advice_on(key)} Put a parameter that only your server knows under extra_body."

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @field_validator("extra_body")
    @classmethod
    def _no_redirection(cls, body: JsonObject | None) -> JsonObject | None:
        for key in body or ():
            if key.lower() in _RESERVED_IN_BODY:
                raise invalid("cannot be set here. Endpoints, headers and keys come from the environment.", key)
        return body


class MessageFormat(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"] | None = None
    content: str | None = None
    name: str | None = None
    tool_calls: list[JsonObject] | None = None
    tool_call_id: str | None = None
    placeholder: str | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _any_letter_case(cls, role: Any) -> Any:
        return role.lower() if isinstance(role, str) else role

    @model_validator(mode="after")
    def _message_or_placeholder(self) -> Self:
        if self.placeholder is not None:
            if len(self.model_fields_set) > 1 or not self.placeholder.isidentifier():
                raise invalid("a placeholder is a variable name alone, like {placeholder: history}")
        elif self.role is None or (self.content is None and not self.tool_calls):
            raise invalid("a message needs a role and content")
        return self


class PromptFormat(Strict):
    name: str | None = None
    model: str | None = None
    params: Params | None = None
    tools: list[str] | None = None
    messages: Annotated[list[MessageFormat], Field(min_length=1)] | None = None
    template: Annotated[str, Field(min_length=1)] | None = None
    response_format: JsonObject | None = None

    @classmethod
    def advice_on(cls, key: str) -> str:
        return " It goes under `params`." if key in Params.keys else super().advice_on(key)

    @field_validator("response_format")
    @classmethod
    def _known_format(cls, value: JsonObject | None) -> JsonObject | None:
        if value is None or value.get("type") in ("text", "json_object"):
            return value
        described = value.get("json_schema")
        if value.get("type") != "json_schema" or not isinstance(described, dict) or "name" not in described:
            raise invalid("write {type: json_object}, or {type: json_schema, json_schema: {name: ..., schema: ...}}")
        _check_schema(described.get("schema"), "json_schema", "schema")
        return value

    @model_validator(mode="after")
    def _text_or_chat(self) -> Self:
        if (self.messages is None) == (self.template is None):
            raise invalid("a prompt needs either messages or a template, and not both")
        return self


class ToolFormat(Strict):
    name: str | None = None
    description: str
    parameters: JsonObject = Field(default={"type": "object", "properties": {}})
    strict: bool | None = None

    @field_validator("parameters")
    @classmethod
    def _valid_schema(cls, schema: JsonObject) -> JsonObject:
        _check_schema(schema)
        if schema and schema.get("type") != "object":
            raise invalid("should be an object's schema, like {type: object, properties: {number: {type: string}}}")
        return schema


class FragmentFormat(Strict):
    template: str
