"""Finds the secrets that a config holds, so that they are neither stored nor printed."""

import re
from typing import Any

from promptward_evals.redaction import REAL_KEY_CHARACTERS, Secrets, environment_secrets

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(
    r"((api|access|secret|private|subscription)[-_]?key|^key|[-_]key|secret|password|passphrase|token|auth"
    r"|authorization|credentials?|cookie|signature|^sig)$",
    re.IGNORECASE,
)
_IN_TEXT = re.compile(r"(?:^|[?&\s])-{0,2}([\w-]+)(?:=|:[ \t]*)((?:Bearer |Basic )?[^&\s]+)|://[^/:@\s]*:([^/@\s]+)@")


class ConfigSecrets:
    def __init__(self) -> None:
        self.values = set(environment_secrets())

    def learn(self, data: Any) -> Any:
        """Returns the data without its secrets. They are known by name: in a mapping, a URL, a command or a header."""
        if isinstance(data, dict):
            return {key: self._hidden(key, value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self.learn, data))
        return _IN_TEXT.sub(self._hidden_in_text, data) if isinstance(data, str) else data

    def remover(self) -> Secrets:
        return Secrets(self.values)

    def _hidden(self, name: str, value: Any) -> Any:
        if not (isinstance(value, str) and value and _SECRET_NAME.search(name)) or "{{" in value:
            return self.learn(value)
        secret = re.sub(r"^(Bearer|Basic|Token) ", "", value.strip(), flags=re.IGNORECASE)
        # A stand-in such as "ollama" would be cut out of honest text too.
        if len(secret) >= REAL_KEY_CHARACTERS or (len(secret) >= 8 and not secret.isalpha()):
            self.values.add(secret)
        return REDACTED

    def _hidden_in_text(self, match: re.Match[str]) -> str:
        name, value = (match[1], match[2]) if match[1] else ("password", match[3])
        before, _, after = match[0].rpartition(value)
        return f"{before}{self._hidden(name, value)}{after}"
