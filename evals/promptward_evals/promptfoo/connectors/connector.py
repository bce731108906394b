"""What the providers that only a config can name have in common."""

from dataclasses import dataclass
from typing import Any

from promptward.content.prompt import Prompt, Request
from promptward.content.suite import Case
from promptward_evals.graders.context import described_test
from promptward_evals.promptfoo.config import Config
from promptward_evals.promptfoo.plan import Cell
from promptward_evals.providers.provider import Reply
from promptward_evals.providers.scripted import reply_from
from promptward_evals.scripts.script import Script
from promptward_evals.suites.code import HeldCode


@dataclass(frozen=True, slots=True)
class ConfigRequest(Request):
    """`text` is the rendered prompt, whether or not it spells messages. `payload` is what a connector prepared.

    `provider` is what scripts are told of it.
    """

    provider: dict[str, Any] | None = None
    payload: Any = None


class Connector:
    """A provider that takes a prompt's text with its case. `identity` covers the code behind it."""

    endpoint: str
    capacity: int | None = None
    identity: Any = None
    is_cached = True
    retries = 0

    async def start(self) -> None:
        pass

    async def payload(self, cell: Cell, case: Case) -> Any:
        """Whatever it will send besides the text. This runs before the first call, so it may raise InvalidInput."""
        prompt = {"raw": cell.column.prompt.raw, "label": cell.column.prompt.label, "config": cell.config}
        return {"vars": case.vars, "prompt": prompt, "test": described_test(case)}

    def check(self, prompt: Prompt) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        assert isinstance(request, ConfigRequest)
        return await self.answer(request.text or "", request.payload)

    async def answer(self, text: str, payload: Any) -> Reply:
        raise NotImplementedError

    async def aclose(self) -> None:
        pass


class Given(Connector):
    """Answers with a test's `providerOutput`, or else echoes the prompt."""

    is_cached = False

    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint

    async def payload(self, cell: Cell, case: Case) -> Any:
        return cell.output

    async def answer(self, text: str, payload: Any) -> Reply:
        return reply_from({"output": text if payload is None else payload, "cost": 0}, str)


def held(config: Config, script: Script) -> dict[str, str]:
    """Keeps the script and its imports with the run, and returns their source by path."""
    code = HeldCode(config.folder)
    code.hold(script)
    config.files.code.files |= code.files
    return code.files
