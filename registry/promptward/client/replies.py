"""Reads OpenAI's and Anthropic's replies, whole or streamed, as SDK objects or as their JSON. It imports no SDK."""

import json
from dataclasses import dataclass, field
from typing import Any

from promptward.content.endings import finish_reason


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
    return value


def _first_choice(reply: Any) -> Any:
    return next((choice for choice in _at(reply, "choices") or () if not _at(choice, "index")), None)


@dataclass
class Reply:
    """`calls` has the id, the name and the arguments so far of each tool call. `counts` go by an observation's keys."""

    model: str | None = None
    finish_reason: str | None = None
    error: str | None = None
    texts: list[str] = field(default_factory=list)
    calls: dict[Any, list[str]] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        """In the shape of chat completions, as graders see them."""
        return [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments or "{}"}}
            for id_, name, arguments in self.calls.values()
        ]

    def read(self, reply: Any) -> bool:
        """False means that it is not a reply of a known kind."""
        if isinstance(reply, str):
            self.texts, self.finish_reason = [reply], "stop"
        elif _at(reply, "choices") is not None:
            self._read_chat(reply, "message")
        elif _at(reply, "object") == "response":
            self._read_response(reply)
        elif _at(reply, "type") == "message":
            self._read_message(reply)
        elif _at(reply, "error"):
            self.error = "provider error"
        else:
            return False
        return True

    def read_event(self, event: Any) -> bool:
        """Returns whether the model wrote anything in it, if only its reasoning."""
        match kind := _at(event, "type"):
            case None if isinstance(event, str):
                self.texts.append(event)
                return bool(event)
            case None | "chunk":
                return self._read_chat(_at(event, "chunk") or event, "delta")
            case "response.completed" | "response.incomplete" | "response.failed":
                self._read_response(_at(event, "response"))
            case "message_start":
                self._read_message(_at(event, "message"))
                # Only a placeholder, which would price a stream that is left half-way as one token.
                self.counts.pop("output_tokens", None)
            case "message_delta":
                self._finish(_at(event, "delta", "stop_reason"))
                self._count_as_anthropic(_at(event, "usage"))
            case "content_block_start" if _at(block := _at(event, "content_block"), "type") == "tool_use":
                self.calls[_at(event, "index")] = [_at(block, "id"), _at(block, "name"), ""]
            case "content_block_delta":
                self.texts.append(_at(event, "delta", "text") or "")
                if call := self.calls.get(_at(event, "index")):
                    call[2] += _at(event, "delta", "partial_json") or ""
            case "error":
                self.error = "stream error"
        return str(kind).endswith((".delta", "content_block_delta"))

    def _finish(self, reason: str | None) -> None:
        self.finish_reason = finish_reason(reason) or reason or self.finish_reason

    def _count(self, **counts: Any) -> None:
        self.counts.update((key, count) for key, count in counts.items() if type(count) in (int, float) and count >= 0)

    def _read_chat(self, reply: Any, part: str) -> bool:
        choice, usage = _first_choice(reply), _at(reply, "usage")
        message, self.model = _at(choice, part), _at(reply, "model") or self.model
        if isinstance(text := _at(message, "content") or _at(message, "refusal"), str):
            self.texts.append(text)
        for position, given in enumerate(calls := _at(message, "tool_calls") or ()):
            call = self.calls.setdefault(_at(given, "index") or position, [_at(given, "id"), "", ""])
            call[1] = call[1] or _at(given, "function", "name") or ""
            call[2] += _at(given, "function", "arguments") or ""
        if _at(choice, "finish_reason") == "error":
            self.error = "provider error"
        else:
            self._finish(_at(choice, "finish_reason"))
        if usage:
            self._count(
                input_tokens=_at(usage, "prompt_tokens"),
                output_tokens=_at(usage, "completion_tokens"),
                cached_tokens=_at(usage, "prompt_tokens_details", "cached_tokens"),
                cost=_at(usage, "cost"),
            )
        return bool(text or calls or _at(message, "reasoning_content"))

    def _read_response(self, reply: Any) -> None:
        self.model, usage = _at(reply, "model"), _at(reply, "usage")
        for item in _at(reply, "output") or ():
            if _at(item, "type") == "function_call":
                self.calls[len(self.calls)] = [_at(item, key) for key in ("call_id", "name", "arguments")]
            elif _at(item, "type") == "message":
                self.texts += (_at(part, "text") or _at(part, "refusal") or "" for part in _at(item, "content"))
        if (status := _at(reply, "status")) == "failed":
            self.error = _at(reply, "error", "code") or "provider error"
        elif status in ("completed", "incomplete"):
            self._finish(_at(reply, "incomplete_details", "reason") or ("tool_calls" if self.calls else status))
        self._count(
            input_tokens=_at(usage, "input_tokens"),
            output_tokens=_at(usage, "output_tokens"),
            cached_tokens=_at(usage, "input_tokens_details", "cached_tokens"),
        )

    def _read_message(self, reply: Any) -> None:
        self.model = _at(reply, "model")
        for block in _at(reply, "content") or ():
            if _at(block, "type") == "tool_use":
                self.calls[len(self.calls)] = [_at(block, "id"), _at(block, "name"), json.dumps(_at(block, "input"))]
            elif _at(block, "type") == "text":
                self.texts.append(_at(block, "text"))
        self._finish(_at(reply, "stop_reason"))
        self._count_as_anthropic(_at(reply, "usage"))

    def _count_as_anthropic(self, usage: Any) -> None:
        """Its count of input leaves out what went through the cache. A stream's later counts replace the earlier."""
        reads, writes = (_at(usage, f"cache_{verb}_input_tokens") for verb in ("read", "creation"))
        self._count(output_tokens=_at(usage, "output_tokens"), cached_tokens=reads, cache_write_tokens=writes)
        if (fresh := _at(usage, "input_tokens")) is not None:
            cached = self.counts.get("cached_tokens", 0) + self.counts.get("cache_write_tokens", 0)
            self._count(input_tokens=fresh + cached)
