"""Validation for our own formats: unknown keys are errors, and every error has a place."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from promptward.errors import InvalidField, did_you_mean

_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "list_type": "should be a list",
    "string_type": "should be text; put it in quotes",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
}


class _Nested(ValueError):
    """Pydantic adds a location only to a ValueError."""

    def __init__(self, error: InvalidField) -> None:
        self.error = error


def invalid(problem: str, *at: str | int) -> ValueError:
    """For a validator to raise."""
    return _Nested(InvalidField(problem, at))


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True, protected_namespaces=())

    keys: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.keys = frozenset(field.alias or name for name, field in cls.model_fields.items())

    @classmethod
    def advice_on(cls, key: str) -> str:
        return did_you_mean(key, cls.keys) or f" The keys are {', '.join(sorted(cls.keys))}."

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        if isinstance(value, dict) and not cls.keys.issuperset(value):
            key = str(next(key for key in value if key not in cls.keys))
            raise invalid(f"unknown key {key!r}.{cls.advice_on(key)}", key)
        return value

    @classmethod
    def read(cls, value: Any) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            cause = first.get("ctx", {}).get("error")
            if isinstance(cause, _Nested):
                raise cause.error.under(*first["loc"]) from None
            problem = _PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Input "))
            raise InvalidField(problem, tuple(first["loc"])) from None

    def given(self) -> dict[str, Any]:
        """The fields that have a value, in their declared order whatever order they were written in."""
        return self.model_dump(exclude_none=True, by_alias=True)
