"""Tells the request's own faults from the provider's.

A rejection counts against a version, so it must be recognised positively. Providers also answer 400 for an empty
account, a bad key or a retired model, and anything unrecognised is an error, which only withholds.
"""

import re
from typing import Any

from promptward.results.samples import Result

_ACCOUNT = re.compile(
    r"^\S*(billing_|account_|access_terminated)|insufficient_quota|credit balance"
    r"|api[ _]key (is )?(not valid|invalid)|invalid_api_key"
    r"|(account|organization|project) (is|was|has been) (deactivated|disabled|flagged|suspended|terminated)"
)
_MODEL_GONE = re.compile(
    r"model_not_found|model_decommissioned|deploymentnotfound|invalid model|unknown model|not a valid model"
    r"|\bmodel\b[^,;]{0,100}(does not exist|not found|decommissioned|has been (deprecated|retired))"
)
_TOO_LONG_OR_FILTERED = re.compile(
    r"context[ _](length|size|window)|(prompt|input|message|request|string)s? (is |was )?too (long|large)"
    r"|string_above_max_length|too many (input )?tokens|exceeds the maximum number of tokens|maximum model length"
    r"|content[ _](filter|policy|management)|invalid_prompt|(prompt|input|message|content) (is|was) flagged"
)
_BAD_PARAMETER = re.compile(
    r"unsupported_(parameter|value)|unknown_parameter|invalid_function_parameters|invalid schema"
)


def classify(status: int, body: Any, model_id: str) -> tuple[Result, str]:
    """The result, and a message for people."""
    error = (body.get("error") or body) if isinstance(body, dict) else body
    details = error if isinstance(error, dict) else {"message": error}
    if status == 200 and type(details.get("code")) is int:
        status = details["code"]
    text = " ".join(str(details.get("message") or error)[:2000].split())
    clues = f"{details.get('code')}/{details.get('type')} {text}".lower()
    return _result(status, clues, details.get("param"), model_id), f"HTTP {status}: {text[:300]}"


def _result(status: int, clues: str, parameter: Any, model_id: str) -> Result:
    if status >= 500:
        return Result.ERROR
    if status in (401, 402) or _ACCOUNT.search(clues):
        return Result.DENIED
    # A proxy or a mistyped URL answers 404 too, without a word about the model.
    names_the_model = status in (404, 410) and re.search(rf"(?<!\w){re.escape(model_id.lower())}(?!\w)", clues)
    if names_the_model or (status in (400, 403, 404, 410, 422) and _MODEL_GONE.search(clues)):
        return Result.MODEL_GONE
    if status == 403:
        return Result.REJECTED if "moderation" in clues else Result.DENIED
    if "rate_limit" in clues:
        return Result.ERROR
    names_a_parameter = isinstance(parameter, str) and parameter not in ("", "model", "None")
    own_fault = names_a_parameter or _TOO_LONG_OR_FILTERED.search(clues) or _BAD_PARAMETER.search(clues)
    return Result.REJECTED if status == 413 or (status in (400, 422) and own_fault) else Result.ERROR
