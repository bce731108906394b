"""Why a reply ended, in the same words for evals and for monitoring."""

from typing import Any

# Any other reason may mean that the server broke off, and half a reply must not be graded.
_ENDINGS = {
    "stop": "stop end end_turn stop_sequence eos eos_token eot complete completed finished normal",
    "length": "length max_length max_tokens max_output_tokens model_length model_context_window_exceeded repetition",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    # Anthropic's `refusal` comes from its classifiers. A model that declines in its own words ends as usual.
    "content_filter": "content_filter content_filtered refusal safety recitation sensitive guardrail_intervened",
    "MALFORMED_FUNCTION_CALL": "malformed_function_call function_call_filter",
}
_FINISH_REASONS = {word: reason for reason, words in _ENDINGS.items() for word in words.split()}


def finish_reason(given: Any) -> str | None:
    """None for one that does not prove the reply complete."""
    return _FINISH_REASONS.get(str(given).lower().partition(":")[0])
