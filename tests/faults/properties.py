"""Settings and strategies for the property tests. TEST_EXAMPLES=20 tries 20 times as many examples, at random."""

import atexit
import copy
import os
import tempfile
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers

_TIMES = int(os.environ.get("TEST_EXAMPLES", 0))

_home = tempfile.TemporaryDirectory()
atexit.register(_home.cleanup)
set_hypothesis_home_dir(_home.name)
# Hypothesis mixes in the literals of whichever modules are imported, so examples would depend on the tests run before.
mock.patch.object(providers, "_get_local_constants", lambda: providers._local_constants).start()


def examples(count, **more):
    unhurried = {"deadline": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count * (_TIMES or 1), derandomize=not _TIMES, database=None, **unhurried, **more)


TEXT = st.text(st.sampled_from("a é\n\r\t\0\"'\\%{}\x85\u2028\ud83d\U0001f600") | st.characters(), max_size=8)
NUMBERS = st.sampled_from([0, 1, -1, 2, 0.5, 2**31, 2**63, -(2**63), 10**400, 1e308, float("inf"), float("nan")])


def values(*words):
    """Anything that JSON or YAML can hold, often with one of these words."""
    text = st.sampled_from(["", *words]) | TEXT
    scalars = st.one_of(text, NUMBERS, st.sampled_from([None, True, False]))
    return scalars | st.recursive(
        scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3), max_leaves=4
    )


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def altered(document, *words):
    """A valid document with a few values replaced, dropped or added, which gets further than a random one would."""
    own = [each for holder, key in _places(document) for each in (key, holder[key]) if isinstance(each, str)]
    words = list(dict.fromkeys([*words, *own]))
    anything = values(*words)

    @st.composite
    def alter(draw):
        root = [copy.deepcopy(document)]
        for _ in range(draw(st.integers(1, 2))):
            places = list(_places(root))
            holder, key = places[draw(st.sampled_from(range(len(places))[::-1]))]
            change = draw(st.sampled_from(["replace", "replace", "drop", "add"]))
            if change == "drop" and holder is not root:
                del holder[key]
            else:
                is_new = change == "add" and isinstance(holder, dict)
                holder[draw(st.sampled_from(words)) if is_new else key] = draw(anything)
        return root[0]

    return alter()


@st.composite
def spliced(draw, data, *pieces):
    """The bytes, with a few stretches cut out or written over."""
    for _ in range(draw(st.integers(1, 3))):
        start, length = draw(st.sampled_from(range(len(data) + 1))), draw(st.sampled_from([0, 0, 1, 5, 10_000]))
        piece = draw(st.sampled_from([b"", *map(str.encode, pieces)]) | st.binary(max_size=3))
        data = data[:start] + piece + data[start + length :]
    return data
