"""A target that is an HTTP endpoint."""

import json
import os
import re
import uuid

from promptward.content.prompt import Prompt
from promptward.content.suite import Case
from promptward.content.target import Application
from promptward.errors import InvalidInput
from promptward.results.samples import Result
from promptward_evals.acting.applications import RunningApplication, sent
from promptward_evals.acting.results import is_described, reply_to
from promptward_evals.acting.watched import Watched
from promptward_evals.graders.expectation import quoted
from promptward_evals.providers.accounts import CREDENTIAL, checked_header, checked_url
from promptward_evals.providers.http import CallFailed, Response, Transport
from promptward_evals.providers.provider import Reply
from promptward_evals.suites.features import FROM_THE_ENVIRONMENT


class Service(RunningApplication):
    def __init__(self, target: Application, watched: Watched) -> None:
        super().__init__(target, watched)
        self._url = checked_url(_filled(target.url or ""), "The target's URL")
        given = {name.lower(): checked_header(name, _filled(each), name) for name, each in target.headers.items()}
        self._headers = {"content-type": "application/json"} | given
        secrets = [value.rpartition(" ")[2] for name, value in given.items() if CREDENTIAL.search(name)]
        self._http = Transport(str(self._url), secrets)
        self.endpoint = self._http.redact(self._http.public_url)

    async def _run(self, prompt: Prompt, case: Case) -> Reply:
        body = sent(prompt, case, uuid.uuid4().hex) | {"files": case.options.get("files", {})}
        try:
            response = await self._http.send("POST", self._url, self._headers, json.dumps(body).encode())
        except CallFailed as error:
            return Reply.problem(Result.ERROR, str(error))
        if not response.succeeded:
            return _unsuccessful(response)
        if is_described(response.body):
            return reply_to(prompt, response.body)
        # A proxy's page, or a reply that was cut short, must not be graded.
        return Reply.problem(Result.CRASHED, f"the target's reply is not JSON with `output`: {quoted(response.text)}")

    async def aclose(self) -> None:
        await self._http.aclose()


def _unsuccessful(response: Response) -> Reply:
    """An exception in the application is a 500. Whether it is the version's doing shows only beside the baseline."""
    result = {401: Result.DENIED, 403: Result.DENIED, 500: Result.CRASHED}.get(response.status, Result.ERROR)
    reply = Reply.problem(result, f"HTTP {response.status}: {quoted(response.text, 300)}", response.retry_after)
    reply.throttled = response.status == 429
    return reply


def _filled(text: str) -> str:
    def value(tag: re.Match[str]) -> str:
        if not (found := os.environ.get(tag[1], "").strip()):
            raise InvalidInput(f"The target needs the environment variable {tag[1]}.")
        return found

    return FROM_THE_ENVIRONMENT.sub(value, text)
