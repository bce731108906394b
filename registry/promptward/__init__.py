"""Fetch prompts by label and render them. `promptward.registry.Registry` manages them."""

from promptward.errors import (
    Conflict,
    InvalidInput,
    MissingVariables,
    NotFound,
    PromptwardError,
    Refused,
    Unavailable,
)
lazy from promptward.client.clients import AsyncClient, Client
lazy from promptward.client.copies import Staleness
lazy from promptward.content.prompt import Prompt, Request, Tool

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
