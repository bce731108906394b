"""Fetch prompts by label and render them. `promptward.registry.Registry` manages them."""

from promptward.client.clients import AsyncClient, Client
from promptward.client.copies import Staleness
from promptward.content.prompt import Prompt, Request, Tool
from promptward.errors import (
    Conflict,
    InvalidInput,
    MissingVariables,
    NotFound,
    PromptwardError,
    Refused,
    Unavailable,
)

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "InvalidInput",
    "MissingVariables",
    "NotFound",
    "Prompt",
    "PromptwardError",
    "Refused",
    "Request",
    "Staleness",
    "Tool",
    "Unavailable",
]
