"""Stores observations and ratings. Their figures, their alerts and any rollback are in the same transaction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, timedelta
from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from promptward import limits
from promptward.content.monitor import CONTENT_KEYS, KEEP_DAYS
from promptward.errors import InvalidInput
from promptward.monitoring.figures import Figures, has_reply
from promptward.monitoring.receipts import Receipt, Refusal
from promptward.store.inserts import insert_new, put
from promptward.store.monitoring.alerting import Values, operational_values, watch_values
from promptward.store.monitoring.retention import forget_expired
from promptward.store.monitoring.settings import approved_settings
from promptward.store.monitoring.traffic import Traffic
from promptward.store.operation import Role, Session, operation
from promptward.store.tables import early_ratings, observation_contents, observations
from promptward.store.versions import read_prompt
lazy from promptward.monitoring.observations import Batch, Observation
lazy from promptward.pricing import usual_cost

Row = dict[str, Any]

_RATINGS_WAIT = timedelta(days=7)
_KEYS_A_QUERY = 5_000
_AS_GIVEN: tuple[str, ...] = (
    "label",
    "model",
    "finish_reason",
    "error",
    "trace_id",
    "latency_ms",
    "first_token_ms",
    "cost",
)
_AS_GIVEN += ("input_tokens", "output_tokens", "keyed")


@operation(Role.APP, writes=True, served=False)
def take_in(session: Session, batches: Sequence[Batch]) -> list[Receipt]:
    """Several requests share one transaction, and each gets its own receipt."""
    ids = [each.item.id for batch in batches for each in batch.observations]
    ids += [each.item.id for batch in batches for each in batch.ratings]
    intake = Intake(session, ids)
    receipts = list(map(intake.take, batches))
    intake.save()
    forget_expired.run(session)
    return receipts


class Intake:
    def __init__(self, session: Session, ids: Sequence[str]) -> None:
        self._session, self._traffic = session, Traffic(session)
        self._calls = {row["key"]: dict(row) for row in self._rows(observations, ids)}
        self._early = {row["key"]: dict(row) for row in self._rows(early_ratings, ids)}
        self._had_early = set(self._early)
        self._new: dict[str, Row] = {}
        self._rescored: dict[str, Row] = {}
        self._contents: list[Row] = []
        self._values = defaultdict[str, Values](lambda: defaultdict(list))
        self._version = cache(partial(_look_up_version, session))

    def _rows(self, table: sa.Table, ids: Sequence[str]) -> Iterable[sa.RowMapping]:
        query = table.select().where(table.c.key.in_(sa.bindparam("ids", expanding=True)))
        for start in range(0, len(ids), _KEYS_A_QUERY):
            yield from self._session.connection.execute(query, {"ids": ids[start : start + _KEYS_A_QUERY]}).mappings()

    def take(self, batch: Batch) -> Receipt:
        receipt = Receipt(refused=list(batch.refused))
        for placed in batch.observations:
            try:
                is_new = self._observe(placed.item)
                receipt.stored, receipt.duplicates = receipt.stored + is_new, receipt.duplicates + (not is_new)
            except InvalidInput as error:
                receipt.refused.append(Refusal(f"observations[{placed.index}]", str(error)))
        for each in batch.ratings:
            try:
                found = self.rate(each.item.id, each.item.given_scores)
                receipt.rated, receipt.waiting = receipt.rated + found, receipt.waiting + (not found)
            except InvalidInput as error:
                receipt.refused.append(Refusal(f"ratings[{each.index}]", str(error)))
        return receipt

    def _observe(self, given: Observation) -> bool:
        if isinstance(found := self._version(given.prompt, given.version), str):
            raise InvalidInput(found)
        (name, cost_of), now, scores = found, self._session.now, given.given_scores
        if known := self._calls.get(given.id):
            if (known["name"], known["version"]) != (name, given.version):
                raise InvalidInput("Its id is that of an observation of another prompt or version.")
            self.rate(given.id, {key: score for key, score in scores.items() if key not in (known["scores"] or ())})
            return False
        call = {key: getattr(given, key) for key in _AS_GIVEN}
        # A clock that runs ahead must not put calls on a day that has not begun.
        call["at"] = min(now, given.at.astimezone(UTC)) if given.at else now
        call.update(key=given.id, name=name, version=given.version, tags=given.tags or None, scores=None, lowest=None)
        if given.cost is None and given.input_tokens:
            call["cost"] = cost_of(given)
        figures = self._traffic.figures_of(call)
        _check_names(call, figures[0], scores)
        self._calls[given.id] = self._new[given.id] = call
        for each in figures:
            each.add(call)
        values, at = self._values[name], call["at"].timestamp()
        for signal, value in operational_values(call):
            values[signal].append((at, value, call))
        if early := self._early.pop(given.id, None):
            # A rating that would have been refused had it come later is left out.
            with suppress(InvalidInput):
                _check_names(call, figures[0], scores | early["scores"])
                scores = scores | early["scores"]
        self._score(call, figures, scores)
        self._keep_content(call, given)
        return True

    def _keep_content(self, call: Row, given: Observation) -> None:
        content = {key: part for key in CONTENT_KEYS if (part := getattr(given, key)) is not None}
        if content and (expires := call["at"] + timedelta(given.keep_days or KEEP_DAYS)) > self._session.now:
            to_check = has_reply(call) and (given.output is not None or given.tool_calls)
            kept = {"expires": expires, "content": content, "findings": None if to_check else {}}
            self._contents.append({"key": call["key"], "name": call["name"]} | kept)

    def rate(self, key: str, scores: Mapping[str, float]) -> bool:
        """False means that the observation has not arrived. It may be in a batch that another process still holds."""
        if not (call := self._calls.get(key)):
            if len(merged := self._early.get(key, {}).get("scores", {}) | dict(scores)) > limits.SCORES:
                raise InvalidInput(f"An observation has at most {limits.SCORES} scores.")
            self._early[key] = {"key": key, "scores": merged, "expires": self._session.now + _RATINGS_WAIT}
            return False
        if scores:
            figures = self._traffic.figures_of(call)
            _check_names(call, figures[0], scores)
            self._score(call, figures, scores)
            if key not in self._new:
                self._rescored[key] = call
        return True

    def _score(self, call: Row, figures: list[Figures], scores: Mapping[str, float]) -> None:
        """The rules hear only a score's first value, since they take each for a new call."""
        if not scores:
            return
        before = call["scores"] or {}
        call["scores"] = before | dict(scores)
        if not has_reply(call):
            return
        call["lowest"] = min(call["scores"].values())
        for name, score in scores.items():
            for each in figures:
                each.add_scores(name, name not in before, score - before.get(name, 0))
            if name not in before:
                self._values[call["name"]][name].append((call["at"].timestamp(), score, call))

    def save(self) -> None:
        connection = self._session.connection
        insert_new(connection, observations, list(self._new.values()))
        insert_new(connection, observation_contents, self._contents)
        if rescored := [
            {"id": key, "scores": row["scores"], "lowest": row["lowest"]} for key, row in self._rescored.items()
        ]:
            connection.execute(observations.update().where(observations.c.key == sa.bindparam("id")), rescored)
        if joined := [{"id": key} for key in self._had_early - self._early.keys()]:
            connection.execute(early_ratings.delete().where(early_ratings.c.key == sa.bindparam("id")), joined)
        put(connection, early_ratings, ["key"], list(self._early.values()))
        self._traffic.save()
        for name, values in self._values.items():
            watch_values(self._session, name, values)


def _check_names(call: Row, day: Figures, scores: Mapping[str, float]) -> None:
    """An id that ends up in a score's name would otherwise make a signal of every call."""
    new = [name for name in scores if name not in day.scores and ":" not in name]
    if new and len(day.scores) + len(new) > limits.SCORE_NAMES:
        raise InvalidInput(
            f"{call['name']} v{call['version']} has more than {limits.SCORE_NAMES} names of scores in a day."
        )


def _look_up_version(
    session: Session, name: str, version: int
) -> tuple[str, Callable[[Observation], float | None]] | str:
    """Its name as stored, and what prices its calls. Or why there is no such version."""
    try:
        prompt = read_prompt(session, name, version)
    except InvalidInput as error:
        return str(error)
    prices = approved_settings(session, prompt.name).prices

    def cost_of(call: Observation) -> float | None:
        tokens = call.input_tokens, call.output_tokens, call.cached_tokens, call.cache_write_tokens
        return usual_cost(prompt.model, call.model, prices, *tokens)

    return prompt.name, cost_of
