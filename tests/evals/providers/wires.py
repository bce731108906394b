"""One reply as each API sends it, whole and streamed: a thought, "Hi there" and a call to lookup."""

import json
from typing import NamedTuple

CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"number":7}'}}


class Wire(NamedTuple):
    """The first event carries no token. The reply is incomplete without the last."""

    whole: dict
    events: list
    frame: str = "event: any\r\ndata: {}\r\n\r\n"

    def chunks(self, events=None):
        return [self.frame.format(json.dumps(event)).encode() for event in events or self.events]


def _chat():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    message = {"content": "Hi there", "reasoning_content": "Hmm", "tool_calls": [CALL]}
    start = {**CALL, "index": 0, "function": {"name": "lookup", "arguments": '{"num'}}
    deltas = [{"role": "assistant", "content": ""}, {"reasoning_content": "Hmm"}, {"content": "Hi "}]
    deltas += [{"content": "there", "tool_calls": [start]}]
    deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": 'ber":7}'}}]}]
    end = {"model": "gpt-4o", "usage": usage}
    return Wire(
        {**end, "choices": [{"message": message, "finish_reason": "tool_calls"}]},
        [{"choices": [{"delta": delta}]} for delta in deltas] + [{**end, "choices": [{"finish_reason": "stop"}]}],
    )


def _responses():
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm"}]},
        {"type": "message", "content": [{"type": "output_text", "text": "Hi there"}]},
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
    ]
    usage = {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": {"cached_tokens": 400}}
    whole = {"status": "completed", "error": None, "model": "gpt-4o", "output": output, "usage": usage}
    delta = {"type": "response.output_text.delta", "delta": "Hi there"}
    return Wire(whole, [{"type": "response.created"}, delta, {"type": "response.completed", "response": whole}])


def _anthropic():
    usage = {"input_tokens": 300, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 300}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 100}
    use = {"type": "tool_use", "id": "c1", "name": "lookup"}
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hi there"}]
    blocks += [{**use, "input": {"number": 7}}]
    events = [{"type": "message_start", "message": {"model": "claude", "usage": {**usage, "output_tokens": 1}}}]
    for index, (block, field, pieces) in enumerate(
        [
            ({"type": "thinking", "thinking": ""}, "thinking", ["Hmm"]),
            ({"type": "text", "text": ""}, "text", ["Hi ", "there"]),
            ({**use, "input": {}}, "partial_json", ["", '{"number"', ": 7}"]),
        ]
    ):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": {field: piece}} for piece in pieces]
    final_usage = {"output_tokens": 100, "input_tokens": None}
    events += [{"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": final_usage}]
    whole = {"model": "claude", "content": blocks, "stop_reason": "tool_use", "usage": {**usage, "output_tokens": 100}}
    return Wire(whole, [*events, {"type": "message_stop"}])


def _gemini():
    parts = [{"text": "Hmm", "thought": True}, {"text": "Hi "}, {"text": "there"}]
    parts += [{"functionCall": {"id": "c1", "name": "lookup", "args": {"number": 7}}}]
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400}
    end = {"modelVersion": "gemini", "usageMetadata": usage | {"candidatesTokenCount": 30, "thoughtsTokenCount": 70}}
    events = [{"usageMetadata": usage}] + [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    return Wire(
        {**end, "candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]},
        [*events, {**end, "candidates": [{"finishReason": "STOP"}]}],
    )


def _ollama():
    calls = [{"id": "c1", "function": {"name": "lookup", "arguments": {"number": 7}}}]
    end = {"model": "llama3", "done": True, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 100}
    pieces = [{"content": ""}, {"thinking": "Hmm"}, {"content": "Hi "}, {"content": "there", "tool_calls": calls}]
    return Wire(
        {**end, "message": {"role": "assistant", "content": "Hi there", "thinking": "Hmm", "tool_calls": calls}},
        [{"done": False, "message": piece} for piece in pieces] + [{**end, "message": {"content": ""}}],
        frame="{}\n",
    )


CHAT, RESPONSES, CLAUDE = "openai:gpt-4o", "openai:responses:gpt-4o", "anthropic:claude-sonnet-4-5"
GEMINI, OLLAMA = "google:gemini-2.5-flash", "ollama:llama3:8b"
WIRES = {CHAT: _chat(), RESPONSES: _responses(), CLAUDE: _anthropic(), GEMINI: _gemini(), OLLAMA: _ollama()}
