"""A version that is served to a share of a label's callers."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from promptward.content.prompt import Prompt
from promptward.errors import InvalidInput


def check_percent(percent: float | str) -> float:
    try:
        number = float(str(percent).strip().removesuffix("%"))
    except ValueError:
        number = 0
    if not 0 < number < 100:
        raise InvalidInput(f"A canary takes a percentage above 0 and below 100, like 10, not {str(percent)[:40]!r}.")
    return number


@dataclass(frozen=True)
class Canary:
    prompt: Prompt
    percent: float

    def takes(self, key: str) -> bool:
        """A key stays in when the share grows. Each version draws anew, so the same users are not always first."""
        digest = sha256(f"{self.prompt.name}\n{self.prompt.version}\n{key}".encode(errors="surrogatepass")).digest()
        return int.from_bytes(digest[:6]) * 100 < self.percent * 2**48

    def to_json(self) -> dict[str, Any]:
        return {"percent": self.percent, "prompt": self.prompt.to_json()}
