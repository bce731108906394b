"""Tells the request's own faults from the provider's.

A rejection counts against a version, so it must be recognised positively. Providers also answer 400 for an empty
account, a bad key or a retired model, and anything unrecognised is an error, which only withholds.
"""

import re
from typing import Any

from promptward.results.samples import Result, Transcript
from promptward_evals.providers.provider import Reply

_ACCOUNT = re.compile(
    r"^\S*(billing_|account_|access_terminated)|insufficient_quota|credit[ _]balance|spend_limit|usage_limit"
    r"|api[ _]key (is )?(not valid|invalid|expired)|invalid_api_key|user location is not supported"
    r"|reached your specified \w* ?api usage limits|credits are depleted|exceeded its \w* ?spending cap"
    r"|(account|organization|project) (is|was|has been) (deactivated|disabled|flagged|suspended|terminated)"
)
_MODEL_GONE = re.compile(
    r"model_not_found|model_decommissioned|deploymentnotfound|invalid model|unknown model|not a valid model"
    r"|\bmodel\b[^,;]{0,100}(does not exist|not found|decommissioned|has been (deprecated|retired))"
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input|message|request|string)s? (is |was )?too (long|large)"
    r"|string_above_max_length|too many (input )?tokens|exceeds the maximum number of tokens|maximum model length"
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management)|invalid_prompt|(prompt|input|message|content) (is|was) flagged"
)
_BAD_PARAMETER = re.compile(
    r"unsupported_(parameter|value)|unknown_parameter|invalid_function_parameters|invalid schema"
    # Anthropic starts with the field's path.
    r"|^\S+/invalid_request_error `?(messages|system|tools|tool_choice|max_tokens|temperature|top_[pk]|thinking"
    r"|output_config|stop_sequences)[\w.]*[:`]|extra inputs are not permitted"
    # Gemini, then Ollama.
    r"|invalid json payload received\. unknown name|invalid value at '|\* generatecontentrequest\.(?!model)"
    r"|ending with a model turn|does not support (tools|thinking)"
)
_NOT_THE_REQUEST = re.compile(
    r"rate_limit|server_error|unavailable|timeout|timed out|try (again )?later|must be verified|while downloading"
)
# A tool may well have a parameter called `timeout`.
_QUOTED_NAME = re.compile(r"""['"`]\S*['"`]|\w+(\.\w+){2,}""")
_CROWDED = re.compile(r"^\S*(rate_limit|overloaded|too_many_requests)|maximum pending requests")
# Azure and Gemini have the model's name in the path, which any web server's 404 may quote.
_QUOTED_PATH = re.compile(r"/deployments/\S+|/[\w.-]+(:|%3a)((stream)?generatecontent|batchembedcontents)")


def failure(status: int, body: Any, model_id: str, retry_after: float | None = None) -> Reply:
    body = body[0] if isinstance(body, list) and body else body
    error = (body.get("error") or body) if isinstance(body, dict) else body
    details = error if isinstance(error, dict) else {"message": error}
    if status == 200 and type(details.get("code")) is int:
        status = details["code"]
    text = " ".join(str(details.get("message") or error)[:2000].split())
    clues = _QUOTED_PATH.sub("", f"{details.get('code')}/{details.get('type')} {text}".lower())
    result, message = _result(status, clues, details.get("param"), model_id), f"HTTP {status}: {text[:300]}"
    if result == Result.REJECTED and (status == 403 or _FILTERED.search(clues)):
        return Reply(result, filtered(message))
    # Google and Anthropic tell a spent quota from a rate limit only here. Google even suggests a wait of seconds.
    notes = str(details.get("details"))
    if status == 429 and re.search(r"'quotaId': '[^']*PerDay|spend_limit", notes):
        return Reply.problem(Result.DENIED, message)
    if retry_after is None and (delay := re.search(r"'retryDelay': '(\d{1,9}(\.\d+)?)s'", notes)):
        retry_after = float(delay[1])
    crowded = (status in (429, 529) or _CROWDED.search(clues)) and "request too large" not in clues
    throttled = result == Result.ERROR and bool(crowded)
    return Reply(result, Transcript(error=message), retry_after=retry_after, throttled=throttled)


def filtered(message: str, model: str | None = None) -> Transcript:
    return Transcript(finish_reason="content_filter", model=model, error=message, refused=True)


def _result(status: int, clues: str, parameter: Any, model_id: str) -> Result:
    if status >= 500:
        return Result.ERROR
    if status in (401, 402) or _ACCOUNT.search(clues):
        return Result.DENIED
    # A proxy or a mistyped URL answers 404 too, without a word about the model.
    names_the_model = status in (404, 410) and re.search(rf"(?<!\w){re.escape(model_id.lower())}(?!\w)", clues)
    if names_the_model or (status in (400, 403, 404, 410, 422) and _MODEL_GONE.search(clues)):
        return Result.MODEL_GONE
    if status == 403 and "moderation" not in clues:
        return Result.DENIED
    if _NOT_THE_REQUEST.search(_QUOTED_NAME.sub("", clues)):
        return Result.ERROR
    if status == 403:
        return Result.REJECTED
    names_a_parameter = isinstance(parameter, str) and parameter not in ("", "model", "None")
    # What an account or server allows can change under a version that has not. Streaming is not even its choice.
    if parameter in ("service_tier", "stream", "stream_options") or "stream_options" in clues:
        return Result.ERROR
    own_fault = names_a_parameter or any(each.search(clues) for each in (_TOO_LONG, _FILTERED, _BAD_PARAMETER))
    return Result.REJECTED if status == 413 or (status in (400, 422) and own_fault) else Result.ERROR
