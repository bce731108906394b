"""A chat completions server on loopback that costs almost no CPU. It prints its port, then serves until killed."""

import asyncio
import json
import re
import sys
from typing import cast

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _response(request: bytes) -> bytes:
    asked = json.loads(request)
    text = f"Noted: {asked['messages'][-1]['content']}"
    if asked["model"] == "judge":
        text = '{"reason": "It fits.", "pass": true, "score": 0.85}'
    body = {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "model": asked["model"],
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": len(request) // 4, "completion_tokens": len(text) // 4},
    }
    data = json.dumps(body).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(data), data)


class _Connection(asyncio.Protocol):
    def __init__(self, delay: float) -> None:
        self._delay, self._buffer = delay, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        head, complete, body = self._buffer.partition(b"\r\n\r\n")
        if complete and (length := _LENGTH.search(head)) and len(body) >= int(length[1]):
            self._buffer = b""
            asyncio.get_running_loop().call_later(self._delay, self._transport.write, _response(body))


async def _serve(delay: float) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(delay), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
