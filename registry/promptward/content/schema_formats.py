"""The formats that promptfoo's schemas have beside JSON Schema's own, or read otherwise."""

import re
from collections.abc import Callable

import jsonschema_rs


def _standard(name: str) -> Callable[[str], bool]:
    return jsonschema_rs.validator_for({"format": name}, validate_formats=True).is_valid


_is_email, _is_time, _is_date = map(_standard, ("email", "time", "date"))
_CLOCK = re.compile(r"([\d:.]+)(?:([zZ])|([+-]\d\d)(?::?(\d\d))?)?", re.ASCII)
_LABELS = r"(?:(?:[^\W_]|-)+\.)+"


def _time(text: str, *, zoned: bool = True) -> bool:
    """The offset may be written +01, +0100 or +01:00."""
    if not (parts := _CLOCK.fullmatch(text)) or (zoned and not (parts[2] or parts[3])):
        return False
    return _is_time(f"{parts[1]}{parts[3] or '+00'}:{parts[4] or '00'}")


def _moment(text: str, *, zoned: bool = True) -> bool:
    return _is_date(text[:10]) and text[10:11] in ("T", "t", " ") and _time(text[11:], zoned=zoned)


def _matches(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text, re.IGNORECASE) is not None


FORMATS: dict[str, Callable[[str], bool]] = {
    "email": lambda text: _is_email(text) and _matches(rf'[^"]+@{_LABELS}[\w-]+')(text),
    "url": _matches(rf"(https?|ftp)://([^\s/@]+@)?({_LABELS}[^\W\d_]{{2,}}|(\d+\.){{3}}\d+)(:\d+)?(/\S*)?"),
    "time": _time,
    "date-time": _moment,
    "iso-time": lambda text: _time(text, zoned=False),
    "iso-date-time": lambda text: _moment(text, zoned=False),
    "uuid": _matches(r"(urn:uuid:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "duration": _matches(r"(?-i:P)(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)"),
    "byte": _matches(r"([a-z0-9+/]{4})*([a-z0-9+/]{2}==|[a-z0-9+/]{3}=)?"),
    # OpenAPI's hints, which say nothing about text.
    **dict.fromkeys(("int32", "int64", "float", "double", "password", "binary"), lambda _: True),
}
