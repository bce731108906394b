import itertools
from contextlib import ExitStack

import pytest

from promptward.registry import Registry


@pytest.fixture
def empty_registry(sqlite, request):
    """Makes one for each example. A PostgreSQL one takes the place of the one before."""
    numbers = itertools.count()

    def make(kind="sqlite"):
        if kind == "sqlite":
            return made.enter_context(Registry(f"sqlite:///{sqlite.root}/{next(numbers)}.db"))
        request.getfixturevalue("postgres").sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return made.enter_context(Registry(sqlite.url))

    with ExitStack() as made:
        yield make
