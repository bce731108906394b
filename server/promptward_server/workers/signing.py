"""Signatures as the Standard Webhooks specification has them."""

import hmac
import os
import secrets
from base64 import b64decode, b64encode

from promptward.errors import InvalidInput

_PREFIX = "whsec_"
_FEWEST_BYTES = 24


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def keys_in(variable: str) -> list[bytes]:
    """Several secrets, with spaces between them, let a receiver change over without a gap."""
    if not (words := os.environ.get(variable, "").split()):
        raise InvalidInput(f"{variable} is not set for the worker. `prompts webhook secret` makes a value.")
    try:
        keys = [b64decode(word.removeprefix(_PREFIX), validate=True) for word in words]
    except ValueError:
        keys = [b""]
    if min(map(len, keys)) < _FEWEST_BYTES:
        raise InvalidInput(
            f"{variable} should be {_PREFIX} and at least {_FEWEST_BYTES} bytes in base64. "
            "`prompts webhook secret` makes a value."
        )
    return keys


def signed_headers(keys: list[bytes], message_id: str, timestamp: int, body: str) -> dict[str, str]:
    signed = f"{message_id}.{timestamp}.{body}".encode()
    signatures = (f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys)
    return {"webhook-id": message_id, "webhook-timestamp": str(timestamp), "webhook-signature": " ".join(signatures)}
