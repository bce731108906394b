import hashlib
import json
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def digest_of(document: Any) -> str:
    """Keys are not sorted: a model sees the order of a schema's properties, so order is content."""
    return hashlib.sha256(_encode(document).encode()).hexdigest()
