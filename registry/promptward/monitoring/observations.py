"""What applications report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, StringConstraints, field_validator

from promptward import limits
from promptward.content.names import SCORE_NAME, version_number
from promptward.content.strict import Strict, invalid
from promptward.errors import InvalidField, InvalidInput, TooLarge
from promptward.monitoring.receipts import Refusal
from promptward.terminal import one_line, shortened
lazy from promptward.files.reading import parse_json_body

_LENGTH = limits.NAME_CHARACTERS
_YEARS = {"gt": datetime(2000, 1, 1, tzinfo=UTC), "lt": datetime(3000, 1, 1, tzinfo=UTC)}

Word = Annotated[str, StringConstraints(min_length=1, max_length=_LENGTH, pattern=r"^\P{Cc}*$")]
Id = Annotated[Word, BeforeValidator(lambda given: str(given) if type(given) is int else given)]
# SQLite cannot hold -0.0.
Amount = Annotated[float, Field(ge=0, le=1e9), AfterValidator(abs)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]
Score = Annotated[float, BeforeValidator(lambda given: float(given) if type(given) is bool else given)]


class _Scored(Strict):
    id: Id
    scores: Annotated[dict[Word, Score | None], Field(max_length=limits.SCORES)] | None = None

    @property
    def given_scores(self) -> dict[str, float]:
        return {name: score for name, score in self.scores.items() if score is not None} if self.scores else {}

    @field_validator("scores")
    @classmethod
    def _shares(cls, scores: dict[str, float | None] | None) -> dict[str, float | None] | None:
        for name, score in (scores or {}).items():
            if not 0 <= (score or 0) <= 1:
                raise invalid("should be from 0 to 1, where 1 is best. For 4 stars of 5, send 0.75.", name)
            if not re.fullmatch(SCORE_NAME, name):
                raise invalid("a score's name is up to 80 letters, digits, spaces, '_', '-', '.' and '/'", name)
        return scores


class Rating(_Scored):
    """Scores for the observation with this id. They replace any of the same names."""


class Observation(_Scored):
    """One call. `cached_tokens` and `cache_write_tokens` are also within `input_tokens`, and `cost` is in dollars.

    `label` is the one that the version was fetched by, and `keyed` says whether that fetch had a key.
    A call with an `error` and no `finish_reason` got no reply. The last five keys are kept for `keep_days`.
    """

    prompt: Word
    version: Annotated[int, BeforeValidator(lambda given: _version(given), json_schema_input_type=int | str)]
    at: Annotated[AwareDatetime, Field(strict=False, **_YEARS)] | None = None
    label: Word | None = None
    keyed: bool | None = None
    latency_ms: Amount | None = None
    first_token_ms: Amount | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cached_tokens: Tokens | None = None
    cache_write_tokens: Tokens | None = None
    cost: Amount | None = None
    model: Word | None = None
    finish_reason: Word | None = None
    error: Annotated[str | None, BeforeValidator(lambda given: _error(given))] = None
    tags: Annotated[list[Word], Field(max_length=limits.TAGS)] | None = None
    trace_id: Word | None = None
    keep_days: Annotated[float, Field(gt=0, le=limits.KEEP_DAYS)] | None = None
    inputs: dict[str, Any] | None = None
    output: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    context: list[str] | None = None


def _version(given: Any) -> int:
    try:
        return version_number(given)
    except InvalidField as error:
        raise invalid(error.problem) from None


def _error(given: Any) -> Any:
    if isinstance(given, bool):
        return "error" if given else None
    return shortened(one_line(given[: 2 * _LENGTH]), _LENGTH) or None if isinstance(given, str) else given


@dataclass(frozen=True)
class Placed[Item: (Observation, Rating)]:
    index: int
    item: Item


@dataclass(frozen=True)
class Batch:
    """One request. An item that is wrong is refused alone, so that it costs none of the others."""

    observations: list[Placed[Observation]]
    ratings: list[Placed[Rating]]
    refused: list[Refusal]

    @classmethod
    def parse(cls, body: bytes) -> Batch:
        lists = parse_json_body(body)
        if not (isinstance(lists, dict) and lists and lists.keys() <= {"observations", "ratings"}) or not all(
            isinstance(each, list) for each in lists.values()
        ):
            raise InvalidInput(
                'The body should be like {"observations": [...], "ratings": [...]}, with either or both.'
            )
        return cls.read(**lists)

    @classmethod
    def read(cls, observations: Sequence[Any] = (), ratings: Sequence[Any] = ()) -> Batch:
        if len(observations) + len(ratings) > limits.OBSERVATIONS:
            raise TooLarge(f"A request holds at most {limits.OBSERVATIONS:,} observations and ratings.")
        refused: list[Refusal] = []

        def placed[Item: (Observation, Rating)](
            kind: type[Item], key: str, items: Sequence[Any]
        ) -> Iterator[Placed[Item]]:
            for index, item in enumerate(items):
                try:
                    yield Placed(index, kind.read(item))
                except InvalidField as error:
                    refused.append(Refusal(f"{key}[{index}]", str(error)))

        return cls(
            list(placed(Observation, "observations", observations)), list(placed(Rating, "ratings", ratings)), refused
        )
