"""What an application is told about its report."""

from dataclasses import dataclass, field

from promptward.errors import InvalidInput


@dataclass(frozen=True)
class Refusal:
    """`at` is the item's place in the request, like `observations[3]`."""

    at: str
    message: str


@dataclass
class Receipt:
    """`duplicates` were stored before. Ratings that are `waiting` join their observation when it arrives."""

    stored: int = 0
    duplicates: int = 0
    rated: int = 0
    waiting: int = 0
    refused: list[Refusal] = field(default_factory=list)

    def checked(self) -> Receipt:
        """Raises if nothing at all was taken."""
        if self.refused and not (self.stored or self.duplicates or self.rated or self.waiting):
            first, others = self.refused[0], len(self.refused) - 1
            raise InvalidInput(f"{first.at}: {first.message}" + f" ({others:,} more are refused too)" * bool(others))
        return self
