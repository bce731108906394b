"""Finds the secrets that a config holds, so that they are neither stored nor printed."""

import re
from typing import Any

from promptward_evals.redaction import REAL_KEY_CHARACTERS, REDACTED, Secrets, environment_secrets, is_distinctive

_SECRET_NAME = re.compile(
    r"((api|access|secret|private|subscription)[-_]?key|^key|[-_]key|secret|password|passphrase|token|auth"
    r"|authorization|credentials?|cookie|signature|^sig)$",
    re.IGNORECASE,
)
# Such as `sort_key`, which more often holds a field's name than a secret.
_FIELD_NAME = re.compile(r"(^|[-_])(?<!api[-_])(?<!access[-_])(?<!secret[-_])(?<!private[-_])key$|^expected", re.I)
# What precedes a value: a flag, or a name and `=` or `:`. The value is left to be searched too, as it may hold more.
_NAMED = re.compile(r"""(?<![\w-])(?:--([\w-]+)[ \t]+(?!-)|([\w-]+)["']?(?:=|:[ \t]*))["']?""")
_VALUE = re.compile(r"""(?:(?:Bearer|Basic|Token) )?(?:\{\{|[^&\s"'{]+)""", re.IGNORECASE)
_COOKIES = re.compile(r"""[^\n"']+""")
_URL_PASSWORD = re.compile(r"(://[^/:@\s]*:)([^/@\s]+)(?=@)")


class ConfigSecrets:
    def __init__(self) -> None:
        self.values = set(environment_secrets())

    def learn(self, data: Any) -> Any:
        """Returns the data without its secrets. They are known by name: in a mapping, a URL, a command or a header."""
        if isinstance(data, dict):
            return {key: self._hidden(key, value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self.learn, data))
        return self._hidden_in_text(data) if isinstance(data, str) else data

    def learn_from_settings(self, data: Any) -> None:
        """For what a test supplies, where much that is named like a secret is none."""
        for key, value in data.items() if isinstance(data, dict) else ():
            is_long = isinstance(value, str) and len(value) >= REAL_KEY_CHARACTERS
            if is_long and not _FIELD_NAME.search(key) and not re.fullmatch("[a-z_]+", value):
                self._hidden(key, value)
            self.learn_from_settings(value)

    def remover(self) -> Secrets:
        return Secrets(self.values)

    def _hidden(self, name: str, value: Any) -> Any:
        if not (isinstance(value, str) and value and _SECRET_NAME.search(name)) or "{{" in value:
            return self.learn(value)
        secret = re.sub(r"^(Bearer|Basic|Token) ", "", value.strip(), flags=re.IGNORECASE)
        cookies = re.findall(r"=([^;\s]{16,})", secret) if name.lower().endswith("cookie") else []
        # A stand-in such as "ollama" would be cut out of honest text too.
        if is_distinctive(secret) and not (_FIELD_NAME.search(name) and re.fullmatch("[A-Za-z_.]+", secret)):
            self.values.update([secret, *cookies])
        return REDACTED

    def _hidden_in_text(self, text: str) -> str:
        kept, end = list[str](), 0
        for named in _NAMED.finditer(text):
            name = named[1] or named[2]
            pattern = _COOKIES if name.lower().endswith("cookie") else _VALUE
            value = named.start() >= end and _SECRET_NAME.search(name) and pattern.match(text, named.end())
            if value and "{{" not in value[0]:
                kept += text[end : value.start()], self._hidden(name, value[0])
                end = value.end()
        return _URL_PASSWORD.sub(self._hidden_in_url, "".join([*kept, text[end:]]))

    def _hidden_in_url(self, match: re.Match[str]) -> str:
        return f"{match[1]}{self._hidden('password', match[2])}"
