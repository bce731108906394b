"""Anthropic's Messages API."""

import itertools
from collections.abc import Iterable, Mapping
from typing import ClassVar

from promptward.content.dialects import anthropic
from promptward.content.endings import finish_reason
from promptward.content.prompt import Request
from promptward.pricing import list_price, seller
from promptward_evals.providers.accounts import ANTHROPIC
from promptward_evals.providers.answers import Json, answer, count, tool_call, total, unfinished
from promptward_evals.providers.http import decode
from promptward_evals.providers.provider import Connection, Reply
from promptward_evals.providers.reasoning import claude_objections
from promptward_evals.providers.remote import RemoteModel

_TEXT_FIELDS = ("text", "thinking", "partial_json")


class AnthropicMessages(RemoteModel):
    service = ANTHROPIC
    fixed_headers: ClassVar[Mapping[str, str]] = anthropic.HEADERS

    def __init__(self, model_id: str, connection: Connection) -> None:
        super().__init__(model_id, connection)
        self._seller = seller(model_id, self._http.public_url, "anthropic")

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/v1/messages", {}

    def _body(self, request: Request) -> Json:
        return anthropic.body(request)

    def _objections(self, body: Json) -> Iterable[str]:
        return claude_objections(self._id, body)

    def _read(self, body: Json) -> Reply:
        blocks, reason = body["content"], body["stop_reason"]
        if not (finish := finish_reason(reason)):
            return unfinished(reason)
        # Citations split a sentence over neighbouring blocks.
        runs = itertools.groupby(blocks, lambda block: block["type"] == "text")
        passages = ["".join(block["text"] for block in run) for is_text, run in runs if is_text]
        calls = [tool_call(each["id"], each["name"], each["input"]) for each in blocks if each["type"] == "tool_use"]
        reasoning = "\n\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        reply = answer("\n\n".join(filter(None, passages)), calls, finish, body.get("model"), reasoning)
        if calls and any("thinking" in block["type"] for block in blocks):
            # A turn that calls tools must come back with its signed thoughts.
            reply.turn["content"] = [
                block for block in blocks if block["type"] != "tool_use" and block.get("text") != ""
            ]
        usage = body.get("usage") or {}
        cache = count(usage.get("cache_read_input_tokens")), count(usage.get("cache_creation_input_tokens"))
        for_an_hour = count((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
        # Anthropic's own count of the input leaves the cache out.
        tokens = total(usage.get("input_tokens"), *cache), count(usage.get("output_tokens"))
        reply.input_tokens, reply.output_tokens = tokens
        reply.cost = list_price(self._seller, self._id, *tokens, *cache, for_an_hour)
        return reply

    def _gather(self, events: list[Json]) -> Json | None:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            if event["type"] == "message_start":
                message, usage = event["message"], event["message"].get("usage") or {}
            elif event["type"] == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif event["type"] == "content_block_delta":
                block, delta = blocks[event["index"]], event["delta"]
                block |= {
                    name: block.get(name, "") + delta[name] for name in (*_TEXT_FIELDS, "signature") if name in delta
                }
            elif event["type"] == "message_delta":
                message |= event["delta"]
                usage |= {name: value for name, value in (event.get("usage") or {}).items() if value is not None}
            elif event["type"] == "message_stop":
                return {**message, "content": [_with_input(block) for block in blocks.values()], "usage": usage}
        return None

    def _has_token(self, event: Json) -> bool:
        return event["type"] == "content_block_delta" and any(map(event["delta"].get, _TEXT_FIELDS))


def _with_input(block: Json) -> Json:
    text = block.get("partial_json")
    try:
        return {**block, "input": decode(text) if text else block.get("input")}
    except ValueError:
        # The limit on tokens fell inside the arguments.
        return {**block, "input": text}
