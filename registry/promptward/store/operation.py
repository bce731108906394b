"""An operation is a typed function over one transaction, with the role that it requires."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property, wraps
from types import MethodType
from typing import Any, Concatenate, Literal, Protocol

from sqlalchemy import Connection

from promptward.errors import Forbidden, InvalidInput
from promptward.results.runs import Origin

RoleName = Literal["app", "editor", "reviewer", "admin"]


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    APP = 1
    EDITOR = 2
    REVIEWER = 3
    ADMIN = 4

    @property
    def word(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, word: str) -> Role:
        if word.upper() not in cls.__members__:
            raise InvalidInput(f"{word!r} is not a role. Use {', '.join(each.word for each in cls)}.")
        return cls[word.upper()]


@dataclass(frozen=True)
class Actor:
    """Without a name, the actor is this machine's git or OS user. `origin` is that of the samples it records."""

    name: str | None = None
    role: Role = Role.ADMIN
    origin: Origin = "local"

    def require(self, role: Role, action: str) -> None:
        if self.role < role:
            raise Forbidden(f"It takes the {role.word} role to {action}, and yours is {self.role.word}.")


@dataclass(frozen=True)
class Session:
    connection: Connection
    actor: Actor
    now: datetime

    @property
    def signature(self) -> dict[str, Any]:
        return {"actor": self.actor.name, "at": self.now}


class Caller(Protocol):
    def call[**P, R](self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...


@dataclass(frozen=True)
class Operation[**P, R]:
    """A registry offers it as a method. Other operations call `run`, in their own transaction."""

    run: Callable[Concatenate[Session, P], R]
    role: Role
    writes: bool
    creates: bool
    served: bool

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")


class Offered[**P, R]:
    """An operation as a registry's method. It is looked up at first use, so that a command imports only its own."""

    def __init__(self, look_up: Callable[[], Operation[P, R]]) -> None:
        self.look_up = look_up

    def __get__(self, registry: Caller | None, _: type | None = None) -> Callable[P, R]:
        return self._method if registry is None else MethodType(self._method, registry)

    @cached_property
    def _method(self) -> Any:
        """Bound to a registry, it shows the operation's own signature, without the session."""
        offered = self.look_up()

        @wraps(offered.run)
        def method(registry: Caller, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return registry.call(offered, *args, **kwargs)

        return method


def operation[**P, R](
    role: Role, *, writes: bool = False, creates: bool = False, served: bool = True
) -> Callable[[Callable[Concatenate[Session, P], R]], Operation[P, R]]:
    """Only an operation that `creates` may bring a registry into being. A server offers those that are `served`."""
    return lambda function: Operation(function, role, writes or creates, creates, served)
