"""Whitespace as JavaScript defines it, and the size limit of graders that cannot be interrupted."""

import re

SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
MAX_CHARACTERS = 1_100_000

_WORD = re.compile(f"[^{SPACES}]+")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def limit(amount: float, most: int, unit: str) -> None:
    if amount > most:
        raise TimeoutError(f"the output is too large to check: {amount:,.0f} {unit}, and the limit is {most:,}")


def bounded(output: str, most: int = MAX_CHARACTERS) -> str:
    limit(len(output), most, "characters")
    return output
