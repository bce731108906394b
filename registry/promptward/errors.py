"""The error tree. Every message is written for the user and says what to do next."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
lazy from difflib import get_close_matches

KeyPath = tuple[str | int, ...]


class PromptwardError(Exception):
    pass


class InvalidInput(PromptwardError):
    """A file, argument or setting is wrong."""


class InvalidField(InvalidInput):
    """A value inside a document is wrong. Whoever read the document adds its file and line."""

    def __init__(self, problem: str, at: KeyPath = (), line: int | None = None) -> None:
        self.problem, self.at, self.line = problem, at, line
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in at).lstrip(".")
        super().__init__(f"{place}: {problem}" if place else problem)

    def under(self, *keys: str | int) -> InvalidField:
        return InvalidField(self.problem, (*keys, *self.at), self.line)


class MissingVariables(InvalidInput):
    def __init__(self, names: Sequence[str], prompt: str) -> None:
        super().__init__(names, prompt)
        self.names, self.prompt = tuple(names), prompt

    def __str__(self) -> str:
        return f"{self.prompt} is missing the variable{'s' * (len(self.names) > 1)} {', '.join(self.names)}"


class NotFound(InvalidInput):
    """The registry answered that there is no such thing."""


class Unauthenticated(InvalidInput):
    """A server got no token that works."""


class TooLarge(InvalidInput):
    """A request is over a server's limit."""


class NoRegistry(NotFound):
    """Nothing has been pushed to this location."""


class Refused(PromptwardError):
    """The request is well formed, and a rule forbids it."""


class Forbidden(Refused):
    """The actor's role is too low."""


class Unavailable(PromptwardError):
    """Something needed could not be reached. Asking again may work."""


class Conflict(Unavailable):
    """Someone else changed what this request relied on."""


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Places any InvalidField from the block under these keys."""
    try:
        yield
    except InvalidField as error:
        raise error.under(*keys) from error


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
