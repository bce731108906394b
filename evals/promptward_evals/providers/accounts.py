"""Finds a provider's address and key. A prompt version has no say in either."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from yarl import URL

from promptward.errors import InvalidInput
from promptward_evals.providers.provider import Connection, ModelUnavailable

_BEARER = "Authorization"
_SECRET_HEADER = re.compile("auth|key|token|secret|password|cookie", re.IGNORECASE)
# Narrower: x-portkey-provider and x-total-tokens are none.
CREDENTIAL = re.compile(r"(^|[-_])(api[-_]?key|auth|authorization|token|secret|cookie)$|^key$", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OLLAMA_PORT = 11434


class Account(NamedTuple):
    url: URL
    headers: dict[str, str]
    secrets: list[str]


@dataclass(frozen=True)
class Service:
    """The first variable that is set counts. `keys` gives the header that each variable's key travels in.

    A variable that ends in _HOST has no scheme, and `host_path` follows it.
    `header_list` is a variable with a `Name: value` on each line.
    """

    name: str
    urls: tuple[str, ...]
    default_url: str | None
    keys: Mapping[str, str]
    host_path: str = ""
    header_variables: Mapping[str, str] = field(default_factory=dict)
    header_list: str = ""
    key_required: bool = True

    def account(self, model_id: str, connection: Connection) -> Account:
        model = f"{self.name}:{model_id}"
        headers = self._key_header(model, connection) | self.headers_in(os.environ)
        headers |= {name.lower(): checked_header(name, value, "headers") for name, value in connection.headers.items()}
        if connection.base_url:
            url = checked_url(connection.base_url, f"The base URL of {model}")
        elif found := self.url_in(os.environ, self.urls) or self.default_url:
            url = URL(found)
        else:
            raise ModelUnavailable(f"{model} needs {self.urls[0]}.")
        secrets = [value.rpartition(" ")[2] for name, value in headers.items() if _SECRET_HEADER.search(name)]
        return Account(url, headers, secrets)

    def url_in(self, env: Mapping[str, str], variables: Iterable[str]) -> str | None:
        if not (variable := first_set(env, variables)):
            return None
        url = env[variable].strip()
        if variable == "OLLAMA_HOST" and "://" not in url:
            host, slash, path = url.partition("/")
            port = "" if re.search(r":\d+$", host) else f":{_OLLAMA_PORT}"
            url = f"http://{'127.0.0.1' * host.startswith(':')}{host}{port}{slash}{path}"
        elif variable.endswith("_HOST"):
            url = self.url_of_host(url)
        checked_url(url, variable)
        return url

    def url_of_host(self, host: str) -> str:
        return f"{'' if '://' in host else 'https://'}{host.rstrip('/')}{self.host_path}"

    def headers_in(self, env: Mapping[str, str]) -> dict[str, str]:
        given = [(name, env.get(variable, ""), variable) for variable, name in self.header_variables.items()]
        for line in env.get(self.header_list, "").splitlines():
            name, _, value = line.partition(":")
            given.append((name.strip(), value, self.header_list))
        return {name.lower(): checked_header(name, value, source) for name, value, source in given if value.strip()}

    def _key_header(self, model: str, connection: Connection) -> dict[str, str]:
        variable = first_set(os.environ, self.keys) if connection.key is None else None
        key = (os.environ[variable] if variable else connection.key or "").strip()
        usual_variable, usual_header = next(iter(self.keys.items()))
        if key:
            header = self.keys[variable] if variable else usual_header
            checked_header(header, key, variable or connection.key_variable or f"The key of {model}")
            return {header.lower(): f"Bearer {key}" if header == _BEARER else key}
        if self.key_required and connection.key_required:
            raise ModelUnavailable(
                f"{model} needs {connection.key_variable or usual_variable}. "
                "For a server that takes no key, set it to any value."
            )
        return {}


OPENAI = Service(
    "openai",
    urls=("OPENAI_BASE_URL", "OPENAI_API_BASE_URL", "OPENAI_API_HOST"),
    default_url="https://api.openai.com/v1",
    keys={"OPENAI_API_KEY": _BEARER},
    host_path="/v1",
    header_variables={
        "OPENAI_ORGANIZATION": "OpenAI-Organization",
        "OPENAI_ORG_ID": "OpenAI-Organization",
        "OPENAI_PROJECT_ID": "OpenAI-Project",
    },
    header_list="OPENAI_CUSTOM_HEADERS",
)
AZURE = Service(
    "azure",
    urls=(
        "AZURE_OPENAI_ENDPOINT",
        "AZURE_API_BASE_URL",
        "AZURE_OPENAI_API_BASE_URL",
        "AZURE_OPENAI_BASE_URL",
        "AZURE_API_HOST",
        "AZURE_OPENAI_API_HOST",
    ),
    default_url=None,
    keys={"AZURE_OPENAI_API_KEY": "api-key", "AZURE_API_KEY": "api-key", "AZURE_OPENAI_AD_TOKEN": _BEARER},
)
OPENROUTER = Service(
    "openrouter", ("OPENROUTER_BASE_URL",), "https://openrouter.ai/api/v1", {"OPENROUTER_API_KEY": _BEARER}
)
ANTHROPIC = Service(
    "anthropic",
    urls=("ANTHROPIC_BASE_URL",),
    default_url="https://api.anthropic.com",
    keys={"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": _BEARER},
    header_list="ANTHROPIC_CUSTOM_HEADERS",
)
GOOGLE = Service(
    "google",
    urls=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_BASE_URL", "GOOGLE_API_HOST"),
    default_url="https://generativelanguage.googleapis.com",
    keys={"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
)
OLLAMA = Service(
    "ollama",
    urls=("OLLAMA_HOST", "OLLAMA_BASE_URL"),
    default_url=f"http://127.0.0.1:{_OLLAMA_PORT}",
    keys={"OLLAMA_API_KEY": _BEARER},
    key_required=False,
)


def first_set(env: Mapping[str, str], variables: Iterable[str]) -> str | None:
    return next((variable for variable in variables if env.get(variable, "").strip()), None)


def checked_url(text: str, source: str) -> URL:
    """The error leaves the text out, since it may hold a secret."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.raw_host or url.user or url.password:
        raise InvalidInput(f"{source} should look like https://host/path, with no user or password in it.")
    return url


def checked_header(name: str, value: str, source: str) -> str:
    value = value.strip()
    if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
        raise InvalidInput(f"{source} holds a character that no header can carry.")
    return value
