"""Any order of operations keeps the promises. The model here knows what may happen, and not the gate's statistics."""

import itertools
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from promptward.content.draft import Draft
from promptward.content.names import Kind
from promptward.errors import InvalidInput, NotFound, Refused
from promptward.store.imports import SourceVersion
from promptward_evals import load_suite, promote
from tests.fake_model import error, follows_instructions
from tests.faults.audit import check_moves
from tests.faults.properties import examples

CASES = ["c0", "c1", "c2", "c3"]


@dataclass(frozen=True)
class Content:
    """It fails the first `wrong` cases. One that is `needy` has a variable more."""

    wrong: int
    needy: bool = False
    wording: str = "fail"

    def system(self, tone="{{ tone }}"):
        return " ".join([self.wording, *CASES[: self.wrong], *[tone] * self.needy])

    @property
    def document(self):
        messages = [{"role": "system", "content": self.system()}, {"role": "user", "content": "{{ q }}"}]
        return {"model": "openai:gpt-4o-mini", "messages": messages}


@dataclass
class Label:
    """`held` ends at the live version. `spent` has the trials that a version may no longer return on."""

    held: list = field(default_factory=list)
    canary: int | None = None
    canary_suite: float | None = None
    spent: dict = field(default_factory=dict)

    @property
    def live(self):
        return self.held[-1] if self.held else None


CONTENTS = st.builds(Content, st.integers(0, 4), st.booleans(), st.sampled_from(["fail", "miss"]))
LABELS = st.sampled_from(["production", "production", "production", "staging"])
THRESHOLDS = st.sampled_from([0.2, 0.4, 0.7])
PICKS = st.integers(0, 11)


class Releases(RuleBasedStateMachine):
    def __init__(self, project, model, new_registry):
        super().__init__()
        self.project, self.model, self.new_registry, self.registry = project, model, new_registry, new_registry()
        self.versions, self.events, self.trials, self.threshold = [], [], set(), None
        self.labels = {"production": Label(), "staging": Label()}

    def version(self, pick):
        return pick % len(self.versions) + 1

    def number(self, content):
        self.versions += [content] * (content not in self.versions)
        return self.versions.index(content) + 1

    def undo(self, label, version):
        for each in self.labels if label == "production" else [label]:
            self.labels[each].spent[version] = set(self.trials)

    def move(self, label, version, canary=None):
        state = self.labels[label]
        if state.canary not in (None, version, canary):
            self.undo(label, state.canary)
        state.held += [version] * (version != state.live)
        state.canary, state.canary_suite = canary, self.threshold

    @initialize(released=st.integers(0, 2))
    def begin(self, released):
        for wrong in (3, 2, 1, 0):
            self.push(Content(wrong))
        self.approve(0.2)
        for pick in range(released):
            self.promote(pick, "production")

    @rule(content=CONTENTS)
    def push(self, content):
        is_new = content not in self.versions
        [pushed] = self.registry.push([Draft(Kind.PROMPT, "support", content.document)])
        assert (pushed.version, pushed.new) == (self.number(content), is_new)

    def suite(self, threshold):
        default = {"vars": {"tone": "kindly"}, "assert": [{"type": "equals", "value": "right"}]}
        return load_suite(self.project.suite(CASES, gate={"threshold": threshold}, defaultTest=default))

    @rule(threshold=THRESHOLDS)
    def approve(self, threshold):
        current = self.registry.current_approval("support")
        self.registry.approve_suite(self.suite(threshold), replacing=current and current.version)
        self.threshold = threshold
        # The gate must not read this one.
        self.registry.push_suite(self.suite(0.01))

    @rule(pick=PICKS, label=LABELS)
    def promote(self, pick, label, accept=(), canary=None, trouble=None):
        version, state, turns, met = self.version(pick), self.labels[label], itertools.count(), []
        new, old = self.versions[version - 1], state.live and self.versions[state.live - 1]

        def answer(call):
            if trouble == "outage" and call.case == "c3":
                met.append(trouble)
                return error(503)
            if trouble == "approval" and not next(turns):
                met.append(self.approve(0.4 if self.threshold == 0.2 else 0.2))
            if trouble == "rollback" and not next(turns) and (state.canary or len(set(state.held)) > 1):
                met.append(self.rollback(label))
            return follows_instructions(call)

        self.model.answer, self.model.calls[:] = answer, []
        terms = {"label": label, "accept": accept, "reason": "why", "canary": canary, "registry": self.registry}
        if canary and not old:
            with pytest.raises(InvalidInput, match="without --canary"):
                promote("support", version, **terms)
            return
        report = promote("support", version, **terms)
        assert (report is None) == (new == old)
        if report is None:
            return
        assert report.run.trial not in state.spent.get(version, ())
        self.trials.add(report.run.trial)
        self.check_samples(report.run, {"baseline": old, "candidate": new})
        if met:
            assert report.run.outcome == "withheld"
        elif not old:
            assert report.released == (1 - new.wrong / 4 >= self.threshold)
        elif new.needy > old.needy and "variables" not in accept:
            assert (report.run.outcome, self.model.calls) == ("refused", [])
        elif new.wrong < old.wrong:
            assert report.released
        elif (new.wrong > old.wrong or new.wrong) and "loss:40" not in accept:
            assert report.run.outcome == "refused"
        elif new.wrong > old.wrong + 1:
            assert not report.released
        if report.released:
            self.move(label, *((state.live, version) if canary else (version,)))

    def check_samples(self, run, sides):
        """An outage is never a grade, and the model got what an application would send."""
        for sample in self.registry.read_samples(run.id):
            expected = "failed" if sample.case in CASES[: sides[sample.side].wrong] else "passed"
            assert sample.status == expected or (sample.status == "missing" and run.outcome != "passed")
        prompts = [self.registry.fetch("support", version=each.version).prompt for each in run.subjects]
        served = [each.render(q=case, tone="kindly").to_openai()["messages"] for each in prompts for case in CASES]
        assert all(call.body["messages"] in served for call in self.model.calls)

    @rule(pick=PICKS, label=LABELS, trouble=st.sampled_from(["outage", "rollback", "approval"]))
    def promote_in_trouble(self, pick, label, trouble):
        self.promote(pick, label, trouble=trouble)

    @rule(pick=PICKS, label=LABELS, what=st.sampled_from(["variables", "loss:40", "baseline"]))
    def accept(self, pick, label, what):
        self.promote(pick, label, accept=[what])

    @rule(pick=PICKS, label=LABELS, percent=st.sampled_from([10, 50]))
    def begin_canary(self, pick, label, percent):
        self.promote(pick, label, canary=percent)

    @rule(label=LABELS)
    def abort_canary(self, label):
        state = self.labels[label]
        assert bool(self.registry.abort_canary("support", label)) == bool(state.canary)
        self.move(label, state.live)

    @precondition(lambda self: self.labels["production"].canary)
    @rule()
    def finish_canary(self):
        state = self.labels["production"]
        if state.canary_suite == self.threshold:
            self.registry.finish_canary("support")
            self.move("production", state.canary)
        else:
            with pytest.raises(Refused, match="must pass again"):
                self.registry.finish_canary("support")

    @rule(label=LABELS)
    def rollback(self, label, to=None):
        state = self.labels[label]
        earlier = [version for version in state.held if version != state.live]
        if state.live and (to == state.live or (state.canary and not to)):
            self.move(label, state.live)
        elif earlier and to in (None, *earlier):
            self.undo(label, state.live)
            while to and earlier[-1] != to:
                self.undo(label, earlier.pop())
            state.held = earlier
            self.move(label, state.live)
        else:
            with pytest.raises(Refused if state.live else NotFound):
                self.registry.rollback("support", label=label, to_version=to)
            return
        assert self.registry.rollback("support", label=label, to_version=to).version == state.live

    @rule(label=LABELS, pick=PICKS)
    def rollback_to(self, label, pick):
        self.rollback(label, self.version(pick))

    @rule(label=LABELS, pick=PICKS)
    def set_label(self, label, pick):
        if label == "production":
            with pytest.raises(Refused, match="protected"):
                self.registry.set_label("support", label, self.version(pick))
        else:
            self.registry.set_label("support", label, self.version(pick))
            self.move(label, self.version(pick))

    @rule(content=CONTENTS)
    def import_prompt(self, content):
        self.registry.import_prompt("support", "mlflow", [SourceVersion(1, content.document)], {"production": 1})
        version = self.number(content)
        if not self.labels["production"].live:
            self.move("production", version)

    @rule()
    def go_on_in_a_copy(self):
        export = b"".join(self.registry.export())
        self.registry.close()
        self.registry = self.new_registry()
        self.registry.import_export(BytesIO(export))
        assert b"".join(self.registry.export()) == export

    @invariant()
    def versions_never_change(self):
        assert len(self.registry.list_versions("support")) == len(self.versions)
        for number, content in enumerate(self.versions, 1):
            request = self.registry.fetch("support", version=number).prompt.render(q="q", tone="kindly")
            assert request.messages[0]["content"] == content.system("kindly")

    @invariant()
    def labels_are_where_the_model_has_them(self):
        for label, state in self.labels.items():
            if state.live:
                served = self.registry.fetch("support", label=label)
                canary = served.canary and served.canary.prompt.version
                assert (served.prompt.version, canary) == (state.live, state.canary)
            else:
                assert self.registry.history("support", label) == []

    @invariant()
    def history_only_grows_and_has_its_verdicts(self):
        before, self.events = self.events, self.registry.history("support")
        assert self.events[: len(before)] == before
        check_moves(self.registry)

    def teardown(self):
        self.registry.close()


@pytest.mark.parametrize(("kind", "count"), [("sqlite", 6), pytest.param("postgres", 2, marks=pytest.mark.slow)])
def test_the_promises_hold_after_every_step(sqlite, model, empty_registry, kind, count):
    settings = examples(count, stateful_step_count=25)
    run_machine(lambda: Releases(sqlite, model, lambda: empty_registry(kind)), settings=settings)


def test_the_promises_hold_on_a_walk_through_every_rule(sqlite, model, empty_registry):
    """A few seeded examples may never meet trouble in a promotion that would otherwise pass."""
    machine, label = Releases(sqlite, model, empty_registry), "production"
    steps = [
        lambda: machine.begin(released=2),
        *(partial(machine.promote_in_trouble, 2, label, each) for each in ("outage", "approval")),
        lambda: machine.promote_in_trouble(3, label, "rollback"),
        lambda: machine.promote(1, label),
        lambda: machine.begin_canary(2, label, 10),
        lambda: machine.abort_canary(label),
        lambda: machine.begin_canary(2, label, 50),
        machine.finish_canary,
        lambda: machine.push(Content(0, needy=True)),
        lambda: machine.promote(4, label),
        lambda: machine.accept(4, label, "variables"),
        lambda: machine.import_prompt(Content(4)),
        lambda: machine.set_label(label, 0),
        machine.go_on_in_a_copy,
        lambda: machine.rollback_to(label, 0),
    ]
    for step in steps:
        step()
        machine.versions_never_change()
        machine.labels_are_where_the_model_has_them()
        machine.history_only_grows_and_has_its_verdicts()
    moves = [(each.action, each.to_version) for each in machine.events]
    assert moves[-3:] == [("promote", 3), ("promote", 5), ("rollback", 1)]
