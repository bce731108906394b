"""Puts each question to a judge several times, keeps the votes, and counts the majority."""

import asyncio
import itertools
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from statistics import median
from typing import Any

from promptward.content.digest import digest_of
from promptward.content.suite import Case
from promptward.errors import InvalidField, NoRegistry
from promptward.registry import Registry
from promptward.results.samples import JudgeCall, Result
from promptward.store.judging import Vote
from promptward_evals.graders.expectation import Found
from promptward_evals.graders.replies import Unknown
from promptward_evals.judge.forms import InvalidVerdict, Verdict, nearness
from promptward_evals.judge.jurors import Juror, Jury
from promptward_evals.judge.material import Material
from promptward_evals.judge.questions import Question, Rubric, asked_again
from promptward_evals.providers.provider import Reply
from promptward_evals.redaction import Secrets, environment_secrets
from promptward_evals.running.caller import Caller
from promptward_evals.running.job import Job
from promptward_evals.running.writer import Writer

_INVALID_BEFORE_GIVING_UP = 48


class Panel:
    """`used` holds each vote that counted, whether paid for now or earlier. With `recent`, none of them is old."""

    def __init__(
        self, jury: Jury, caller: Caller, registry: Registry, writer: Writer, secrets: Secrets | None, *, recent: bool
    ) -> None:
        self._jury, self._caller, self._registry, self._writer = jury, caller, registry, writer
        self._recent = recent
        self._secrets = Secrets(environment_secrets()) if secrets is None else secrets
        self._keys = (f"{batch}-{number}" for batch in [uuid.uuid4().hex[:20]] for number in itertools.count())
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._wanted: set[str] = set()
        self._looking = asyncio.Lock()
        self._invalid = 0
        self.used: dict[tuple[str, int], Vote] = {}

    async def assess(
        self,
        scope: str,
        rubric: Rubric,
        written: Mapping[str, Any],
        case: Case,
        seen: Material,
        asked: list[str] | None = None,
    ) -> Found:
        """Votes are shared only within a `scope`. A gate gives one to each repeat, or one misgrade would count often.

        Raises Unknown if there is no majority. `asked` gets a digest of the questions, if there are any.
        """
        juror = self._jury.juror_for(written)
        try:
            questions = rubric.questions(seen, juror.render)
        except InvalidField as error:
            raise Unknown(f"the rubricPrompt cannot be rendered: {error}") from error
        if isinstance(questions, Found):
            return questions
        if asked is not None:
            asked.append(digest_of([each.messages for each in questions]))
        polls = [self._poll(juror, each, case, scope) for each in questions]
        results = await asyncio.gather(*polls) if len(polls) > 1 else [await polls[0]]
        if problem := next((each for each in results if isinstance(each, str)), None):
            raise Unknown(problem)
        return rubric.combine([each for each in results if isinstance(each, Found)])

    async def _poll(self, juror: Juror, question: Question, case: Case, scope: str) -> Found | str:
        """The majority's finding, or why there is none."""
        # A var may hold the key of the feature's own service.
        question = question._replace(messages=self._secrets.distinctive.removed_from(question.messages))
        job = await juror.job(question, case)
        key = f"{job.digest}{scope}" if job.digest else next(self._keys)
        keys = [(key, vote) for vote in range(juror.votes)]

        def majority() -> Found | None:
            return _majority([question.found(self.used[each].verdict) for each in keys if each in self.used], len(keys))

        # Samples with the same output wait for the first, and then find its votes.
        async with self._turns[key]:
            if job.digest and not any(each in self.used for each in keys):
                await self._look_up(key)
            if found := majority():
                return found
            lacking = (self._vote(juror, question, job, case, each) for each in keys if each not in self.used)
            problems = await asyncio.gather(*lacking)
            return majority() or next(filter(None, problems))

    async def _look_up(self, key: str) -> None:
        """One query serves all that were waiting for it."""
        self._wanted.add(key)
        async with self._looking:
            if key in self._wanted:
                await asyncio.sleep(0)
                wanted, self._wanted = list(self._wanted), set()
                with suppress(NoRegistry):
                    kept = await asyncio.to_thread(self._registry.kept_votes, wanted, recent=self._recent)
                    self.used.update(((key, n), vote) for key, votes in kept.items() for n, vote in votes.items())

    async def _vote(self, juror: Juror, question: Question, job: Job, case: Case, key: tuple[str, int]) -> str | None:
        """Returns why the vote is missing, if it is."""
        problem = await self._ask(juror, question, job, key)
        if isinstance(problem, InvalidVerdict) and question.form:
            question = asked_again(question)
            problem = await self._ask(juror, question, await juror.job(question, case), key)
        if not isinstance(problem, InvalidVerdict):
            return problem and f"the judge gave no answer: {problem}"
        self._invalid += 1
        if self._invalid >= _INVALID_BEFORE_GIVING_UP and not self.used:
            self._caller.stop(f"{job.title} gives no valid verdict (`structured: true` under `judge:` may help)")
        return f"the judge's reply {problem}"

    async def _ask(
        self, juror: Juror, question: Question, job: Job, key: tuple[str, int]
    ) -> InvalidVerdict | str | None:
        problems: list[InvalidVerdict | str] = []

        def record(reply: Reply) -> None:
            transcript, verdict, tokens = reply.transcript, None, (reply.input_tokens, reply.output_tokens)
            cost = juror.price.of(*tokens) if juror.price and reply.result == Result.ANSWERED else reply.cost
            if reply.result != Result.ANSWERED:
                problems.append(str(transcript.error))
            else:
                try:
                    verdict = _verdict(question, reply)
                    self.used[key] = Vote(verdict, cost, reply.latency_ms or 0)
                except InvalidVerdict as error:
                    problems.append(error)
            call = JudgeCall(
                key=next(self._keys),
                run_id=self._writer.run_id,
                question=key[0],
                vote=key[1],
                model=juror.described["model"],
                endpoint=juror.described["endpoint"],
                outcome=reply.result.value,
                verdict=verdict,
                reply=transcript.output or transcript.error,
                latency_ms=reply.latency_ms or 0,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost=cost,
                at=datetime.now(UTC),
            )
            self._writer.judge_calls.append(call)

        await self._caller.call(job, record)
        return None if key in self.used else problems[-1] if problems else "the run had stopped"


def _verdict(question: Question, reply: Reply) -> Verdict:
    if question.form is None:
        return nearness((reply.transcript.extras or {})["vectors"])
    return question.form.read(reply.transcript, "\n".join(each["content"] for each in question.messages))


def _majority(votes: Sequence[Found], asked: int) -> Found | None:
    """A vote that is missing cannot overturn a majority of those that were asked for."""
    for passed in (True, False):
        if 2 * len(agreeing := [each for each in votes if each.passed is passed]) > asked:
            scores = [each.score for each in votes]
            score = None if None in scores else median(each or 0 for each in scores)
            split = f" ({len(agreeing)} of {asked} votes)" * (len(agreeing) < asked)
            typical = min(agreeing, key=lambda each: abs((each.score or 0) - (score or 0)))
            return Found(passed, score, typical.reason + split)
    return None
