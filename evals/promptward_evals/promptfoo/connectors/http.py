"""Any HTTP service as a provider."""

import re
from dataclasses import replace
from http.client import responses
from typing import Any

from yarl import URL

from promptward.content.suite import Case
from promptward.errors import InvalidField
from promptward.results.samples import Result, Transcript
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.connectors import http_requests
from promptward_evals.promptfoo.connectors.connector import Connector, held
from promptward_evals.promptfoo.plan import Cell
from promptward_evals.promptfoo.provider_entries import ProviderEntry
from promptward_evals.providers.accounts import CREDENTIAL
from promptward_evals.providers.faults import failure
from promptward_evals.providers.http import CallFailed, Response, Transport
from promptward_evals.providers.provider import Reply
from promptward_evals.providers.scripted import reply_from
from promptward_evals.running.job import RETRIES
from promptward_evals.scripts.inline import check_inline
from promptward_evals.scripts.script import JAVASCRIPT, Script, ScriptBroke, ScriptFaulty, ScriptRaised, script_of

_SCRIPTS = {
    "transformRequest": ("prompt", "vars", "context"),
    "transformResponse": ("json", "text", "context"),
    "validateStatus": ("status",),
}
_KEYS = ("url", "method", "headers", "queryParams", "body", "request", "useHttps", "maxRetries", *_SCRIPTS)
_UNSUPPORTED = ("auth", "signatureAuth", "tls", "session", "sessionParser", "multipart", "tokenEstimation", "tools")
_ERROR_KEYS = {"error", "type", "code", "status", "message", "request_id"}
_READS_RESPONSE = re.compile(r"\b(raw|http)\b(?!://)")
_A_FUNCTION = re.compile(r"(async\s*)?(\([^()]*\)\s*=>|\w+\s*=>|function\b)")


class HttpService(Connector):
    """A status outside 2xx is never graded as an answer, unless `validateStatus` says so."""

    def __init__(self, config: Config, entry: ProviderEntry) -> None:
        self._config, self._place = config, entry.place / "config"
        settings: dict[str, Any] = {"transformResponse": entry.config.get("responseParser")} | entry.config
        for key in settings.keys() & _UNSUPPORTED:
            raise (self._place / key).error("is not supported for an HTTP provider.")
        config.warnings.known_keys(self._place, entry.config, (*_KEYS, "responseParser"))
        with self._place.locating():
            if "request" in settings:
                settings |= http_requests.from_raw(str(settings["request"]), https=bool(settings.get("useHttps")))
            self._scripts = {key: self._script(key, settings[key]) for key in _SCRIPTS if settings.get(key)}
        self._settings = settings | {"url": str(settings.get("url") or entry.id)}
        self.retries = (self._place / "maxRetries").number(settings.get("maxRetries", RETRIES), 0, 100)
        self.endpoint = re.sub(r"\?.*|(?<=://)[^/@]*@", "", self._settings["url"], flags=re.DOTALL)
        self.identity = [self._scripts, [held(config, each) for each in self._scripts.values() if each.file]]
        self._files_read_response = any(map(_READS_RESPONSE.search, config.files.code.files.values()))
        self._transports: dict[URL, Transport] = {}

    def _script(self, key: str, source: Any) -> Script:
        source, parameters = str(source).strip(), _SCRIPTS[key]
        script = script_of(source, parameters, "get_transform")
        if script.file:
            return script_of(self._config.files.code.hold(script), parameters, None)
        if _A_FUNCTION.match(source):
            source = f"return ({source.rstrip(';')}\n)({', '.join(parameters)})"
        elif not re.search(r"\breturn\b", source) and "\n" in source:
            source = f"return ({source.rstrip(';')}\n)"
        try:
            check_inline(script := Script(JAVASCRIPT, parameters, source))
        except ScriptFaulty as error:
            raise InvalidField(str(error), (key,)) from error
        return script

    async def start(self) -> None:
        await self._config.runtime.check(self._scripts.values())

    async def payload(self, cell: Cell, case: Case) -> http_requests.HttpRequest:
        prompt: Any = cell.text
        if script := self._scripts.get("transformRequest"):
            place, context = self._place / "transformRequest", await super().payload(cell, case)
            if (prompt := await self._config.run(place, script, prompt, case.vars, context)) is None:
                raise place.error("gave nothing")
        try:
            request = http_requests.build(self._settings, case.vars | {"prompt": prompt}, self._config.templates)
        except InvalidField as error:
            raise self._place.error(InvalidField(f"for the case {case.id}, {error.problem}", error.at)) from error
        # A var may supply a token.
        self._config.secrets.learn_from_settings(request.headers)
        # The rest of a response may be large or private, so it is stored only for a script that wants it.
        wanted = self._files_read_response or _READS_RESPONSE.search(str([case.assertions, case.options]))
        return request._replace(keeps_response=bool(wanted))

    async def answer(self, text: str, payload: http_requests.HttpRequest) -> Reply:
        method, url, headers, body, keeps_response = payload
        if (origin := URL(url).origin()) not in self._transports:
            self._transports[origin] = Transport(str(origin), self._config.secrets.values, verbatim=True)
        transport = self._transports[origin]
        try:
            response = await transport.send(
                method, url, headers, None if body is None else body.encode(errors="replace")
            )
            if not await self._is_answer(response):
                return _refused(response, transport)
            reply = reply_from(await self._result(response), transport.redact)
            if keeps_response:
                _add_response(reply.transcript, response)
            return replace(reply, cacheable=response.succeeded)
        except CallFailed as error:
            return Reply.problem(Result.ERROR, str(error))
        except (ScriptBroke, ScriptRaised) as error:
            problem = f"the response's script {error}, on {transport.redact(response.text)[:200]!r}"
            return Reply.problem(Result.ERROR, problem)

    async def _is_answer(self, response: Response) -> bool:
        # Being throttled says nothing about a prompt, whatever the config accepts.
        if (script := self._scripts.get("validateStatus")) and response.status != 429:
            return bool(await self._config.runtime.call(script, response.status))
        return response.succeeded

    async def _result(self, response: Response) -> Any:
        if not (script := self._scripts.get("transformResponse")):
            return _as_it_came(response)
        data = None if response.body is response.text else response.body
        headers = {name.lower(): value for name, value in response.headers.items()}
        context = {"response": {"status": response.status, "headers": headers, "data": data}}
        value = await self._config.runtime.call(script, data, response.text, context)
        if value is None:
            raise ScriptRaised("gave nothing")
        return value if isinstance(value, dict) and value.keys() & {"output", "error"} else {"output": value}

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def _add_response(transcript: Transcript, response: Response) -> None:
    headers = {name.lower(): value for name, value in response.headers.items() if not CREDENTIAL.search(name)}
    http = {"status": response.status, "statusText": responses.get(response.status, ""), "headers": headers}
    transcript.metadata = {"http": http} | (transcript.metadata or {})
    transcript.extras = {"raw": response.text} | (transcript.extras or {})


def _as_it_came(response: Response) -> dict[str, Any]:
    """Gateways report some failures inside a 200."""
    body = response.body
    if response.succeeded and isinstance(body, dict) and body.get("error") and body.keys() <= _ERROR_KEYS:
        return {"error": body["error"]}
    is_json = response.headers.get("content-type", "").partition(";")[0].endswith("/json")
    if is_json and body is response.text and body.lstrip()[:1] in ("{", "["):
        return {"error": "the reply is not whole JSON"}
    return {"output": response.text if body is None else body}


def _refused(response: Response, transport: Transport) -> Reply:
    reply = failure(response.status, response.body, "\0", response.retry_after)
    reply.transcript.error = transport.redact(reply.transcript.error or "")
    # A service has no model to lose, and may forbid one case alone.
    if reply.result == Result.MODEL_GONE or (reply.result == Result.DENIED and response.status == 403):
        reply.result = Result.ERROR
    return reply
