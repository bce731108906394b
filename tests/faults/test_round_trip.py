"""Export then import is the identity, whatever the registry holds."""

from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.errors import InvalidInput
from promptward_evals import evaluate
from tests.faults.properties import TEXT, examples, values

NAMES = st.sampled_from(["a", "B", "a-b", "a/b", "é", "名"]) | TEXT
AMOUNTS = st.floats(0, 1e9) | st.sampled_from([-0.0, 5e-324, 0.1 + 0.2, 7])
CALL = {"id": NAMES, "latency_ms": AMOUNTS, "cost": AMOUNTS, "tags": st.lists(NAMES, max_size=2), "output": TEXT}
EXTRAS = {"inputs": st.dictionaries(TEXT, values()), "scores": st.dictionaries(NAMES, st.floats(0, 1)), "error": TEXT}


def everything(registry):
    names = [each.name for each in registry.list_names()]
    readers = registry.list_versions, registry.history, registry.list_observations
    runs = registry.list_runs()
    return (
        [read(name) for name in names for read in readers],
        [registry.read_content(Kind.PROMPT, name) for name in names],
        [(run, registry.read_report(run.id), registry.read_samples(run.id)) for run in runs],
    )


@pytest.mark.parametrize("route", ["sqlite sqlite", "sqlite postgres", "postgres sqlite"])
@examples(4)
@given(
    prompts=st.lists(st.tuples(NAMES, TEXT, values(), NAMES), min_size=3, max_size=6),
    calls=st.lists(st.fixed_dictionaries(CALL, optional=EXTRAS), min_size=3, max_size=6),
    reply=TEXT,
)
def test_a_copy_reads_and_exports_as_its_source_does(sqlite, model, empty_registry, route, prompts, calls, reply):
    source, copy = map(empty_registry, route.split())
    with source, copy:
        source.push_files(sqlite.prompt())
        for name, text, value, label in prompts:
            document = {"template": f"Say {text}", "params": {"extra_body": {"z": value, "a": 1.0}}}
            with suppress(InvalidInput):
                [pushed] = source.push([Draft(Kind.PROMPT, name, document)], ascii(text))
                source.set_label(name, label, pushed.version, text)
        for call in calls:
            with suppress(InvalidInput):
                source.record_observations([{"prompt": "support", "version": 1, **call}])
        model.answer = lambda call: reply
        sqlite.suite(["c0"])
        evaluate("support", repeats=1, registry=source)

        export = b"".join(source.export())
        copy.import_export(BytesIO(export))
        assert b"".join(copy.export()) == export
        assert everything(copy) == everything(source)
