"""Ollama's own API."""

import re

from promptward.content.dialects import ollama
from promptward.content.prompt import Request
from promptward_evals.providers.accounts import OLLAMA
from promptward_evals.providers.answers import Json, answer, count, made_up_id, tool_call, unfinished
from promptward_evals.providers.provider import Connection, Reply
from promptward_evals.providers.remote import RemoteModel

CLOUD_MODEL = re.compile(r"[:-]cloud$")


class OllamaChat(RemoteModel):
    service = OLLAMA

    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/api/chat", {}

    def _body(self, request: Request) -> Json:
        return ollama.body(request)

    def _read(self, body: Json) -> Reply:
        # Older servers give no reason. With `load`, the model was only loaded.
        reason = body.get("done_reason", "stop")
        if body["done"] is not True or reason not in ("stop", "length"):
            return unfinished(body.get("done_reason"))
        message = _message(body)
        calls = [
            tool_call(
                call.get("id") or made_up_id(position), call["function"]["name"], call["function"].get("arguments")
            )
            for position, call in enumerate(message.get("tool_calls") or ())
        ]
        reply = answer(message.get("content") or "", calls, reason, body.get("model"), message.get("thinking"))
        reply.input_tokens, reply.output_tokens = count(body.get("prompt_eval_count")), count(body.get("eval_count"))
        hosted = self._url.host == "ollama.com" or body.get("remote_host") or CLOUD_MODEL.search(self._id)
        reply.cost = None if hosted else 0.0
        return reply

    def _gather(self, events: list[Json]) -> Json | None:
        if not events[-1].get("done"):
            return None
        pieces = [_message(event) for event in events if "message" in event or "response" in event]
        message: Json = {name: "".join(piece.get(name) or "" for piece in pieces) for name in ("content", "thinking")}
        message["tool_calls"] = [call for piece in pieces for call in piece.get("tool_calls") or ()]
        return {**events[-1], "message": message}

    def _has_token(self, event: Json) -> bool:
        return any(map(event.get("message", event).get, ("content", "response", "thinking", "tool_calls")))


class OllamaCompletion(OllamaChat):
    def _route(self, connection: Connection) -> tuple[str, dict[str, str]]:
        return "/api/generate", {}


def _message(body: Json) -> Json:
    return dict(body["message"]) if "message" in body else {**body, "content": body["response"]}
