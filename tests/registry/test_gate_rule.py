"""The rule as a pure function, on cases with scripted results."""

import itertools

import pytest

from benchmarks.gate_simulation import measure
from promptward.gate.decision import conclude, decide, most_samples, needs
from promptward.gate.evidence import BASELINE, CANDIDATE, Evidence, Need, Phase, Slot, Usage
from promptward.gate.rules import Acceptances, GateSettings, Rules
from promptward.gate.statistics import change_between, fisher_p, sign_p
from promptward.gate.verdict import Fault, percent

PASS, FAIL, MOSTLY, RARELY = "1", "0", "110", "100"


def gate(baseline, candidate, *, accept=(), required=(), purpose="promote", usage=(0.01, 100), **settings):
    """Each case is a pattern of passes that repeats."""
    cases = tuple(map(str, range(len(candidate))))
    rules = Rules(GateSettings(**settings), frozenset(required), Acceptances.parse(accept, cases), purpose)
    evidence, calls = Evidence(cases, has_baseline=baseline is not None), 0
    bound = most_samples(evidence, rules)
    for need, _ in needs(lambda: evidence, rules):
        for slot in list(evidence.lacking(need)):
            pattern = (baseline if slot.side == BASELINE else candidate)[int(slot.case)]
            evidence.add(slot, pattern[slot.repeat % len(pattern)] == "1")
            evidence.usage[slot.side].append(Usage(slot.repeat, *usage))
            calls += 1
    assert calls <= bound
    return conclude(evidence, rules)


def says(verdict):
    return verdict.ground or "+".join(objection.fault for objection in verdict.objections)


def test_the_bounds_match_a_worked_example():
    change = change_between([3, 2, 0, 1], [3, 3, 3, 1], 3)
    se = ((5 * 1 + 3 * 3 + 2 * 4) / (3 * 3 * 5)) ** 0.5 / 4
    assert (change.diff, change.lo, change.hi) == pytest.approx(
        (1 / 3, 1 / 3 - 1 / 12 - 2 * se, 1 / 3 + 1 / 12 + 2.7 * se)
    )
    assert fisher_p(10, 0, 10) == pytest.approx(1 / 184_756)
    assert fisher_p(9, 3, 10) == pytest.approx(0.009883, abs=1e-6)
    assert (sign_p(7, 0), sign_p(8, 2), sign_p(0, 0)) == (1 / 128, 56 / 1024, 1)


@pytest.mark.parametrize(
    ("cases", "rounds"), [(10, [3, 6, 12, 24, 48]), (30, [3, 6, 12, 24]), (31, [3, 6, 12]), (5000, [3, 6, 12])]
)
def test_rounds(cases, rounds):
    assert GateSettings().rounds(cases) == rounds


NINE = [PASS] * 9


@pytest.mark.parametrize(
    ("baseline", "candidate", "options", "expected", "runs"),
    [
        ([FAIL] * 5 + [PASS] * 5, [PASS] * 10, {}, "better", 3),
        ([PASS] * 10, [FAIL] * 5 + [PASS] * 5, {}, "worse", 3),
        ([FAIL, *NINE], [FAIL, *NINE], {}, "no_better", 3),
        ([FAIL] + [PASS] * 99, [PASS] * 100, {}, "case_fixed", 3),
        ([PASS] * 10, [PASS] * 10, {}, "tie", 12),
        ([FAIL] + [PASS] * 99, [FAIL] + [PASS] * 99, {}, "no_better", 3),
        ([FAIL, *NINE], [FAIL, *NINE], {"policy": "not_worse"}, "tie", 12),
        ([FAIL] * 10, [FAIL] * 10, {"policy": "not_worse", "threshold": 0.9}, "no_better", 3),
        ([FAIL] * 10, [FAIL] * 10, {"accept": ["loss:5"], "threshold": 0.9}, "no_better", 3),
        ([PASS] + [FAIL] * 9, [FAIL, *NINE], {}, "case_broken", 3),
        ([PASS] + [FAIL] * 9, [FAIL, *NINE], {"accept": ["case:0"]}, "better", 3),
        ([PASS] + [FAIL] * 9, [FAIL, *NINE], {"accept": ["case:1"]}, "case_broken", 3),
        ([PASS] + [FAIL] * 9, [FAIL, *NINE], {"accept": ["case:0"], "required": ["0"]}, "required", 3),
        ([PASS, FAIL, *NINE], [FAIL, PASS, *NINE], {"accept": ["case:0"]}, "no_better", 48),
        ([FAIL, *NINE], [FAIL, *NINE], {"accept": ["loss:4"]}, "accepted_loss", 3),
        ([FAIL, *NINE], [FAIL, *NINE], {"accept": ["loss:1"]}, "accepted_loss", 12),
        ([PASS] * 10, [FAIL] * 5 + [PASS] * 5, {"accept": ["loss:99"]}, "+".join(["case_broken"] * 5), 3),
        ([PASS] * 100, [MOSTLY] * 10 + [PASS] * 90, {"accept": ["loss:8"]}, "accepted_loss", 3),
        ([PASS] * 100, [MOSTLY] * 30 + [PASS] * 70, {"accept": ["loss:8"]}, "worse", 3),
        ([PASS] * 100, [MOSTLY] * 10 + [PASS] * 90, {"accept": ["loss:8"], "threshold": 0.98}, "threshold", 12),
        (["011" + "1" * 45, *NINE, FAIL], [PASS, *NINE, FAIL], {}, "inconclusive", 48),
        ([FAIL, FAIL, *NINE], [RARELY, PASS, *NINE], {"required": ["0"]}, "required", 3),
        ([FAIL] * 6 + [PASS] * 4, [FAIL] * 3 + [PASS] * 7, {"threshold": 0.95}, "better", 3),
        ([FAIL] * 10, [MOSTLY] * 10, {"threshold": 0.95}, "better", 3),
        ([FAIL] * 10, [PASS] * 10, {"max_cost": 0.009}, "cost", 3),
        ([FAIL] * 10, [PASS] * 10, {"max_cost": 0.01, "max_p95_latency_ms": 100}, "better", 3),
        ([FAIL] * 10, [PASS] * 10, {"max_p95_latency_ms": 99}, "latency", 3),
        ([FAIL] * 10, [PASS] * 10, {"max_cost": 1, "usage": (None, 1)}, "unknown_cost", 3),
        (None, [FAIL, *NINE], {"threshold": 0.9}, "first_version", 3),
        (None, [FAIL, *NINE], {"threshold": 0.91}, "threshold", 48),
        (None, [FAIL] * 10, {"threshold": 0.95}, "threshold", 3),
        (None, ["111000"] * 3 + ["101"] * 7, {"threshold": 0.7}, "threshold", 48),
        (None, [FAIL, *NINE], {"threshold": 0.5, "required": ["0"]}, "required", 3),
        ([FAIL, *NINE], [FAIL, *NINE], {"purpose": "check"}, "not_worse", 3),
        ([PASS] * 10, [FAIL, *NINE], {"purpose": "check"}, "case_broken", 3),
    ],
)
def test_verdicts(baseline, candidate, options, expected, runs):
    verdict = gate(baseline, candidate, **options)
    assert (says(verdict), verdict.runs) == (expected, runs)


def test_a_first_version_that_is_plainly_under_the_threshold_is_refused_early():
    far = gate(None, [PASS] * 6 + [FAIL] * 4, threshold=0.85)
    assert (says(far), far.runs) == ("threshold", 3)
    unlucky_at_first = gate(None, [PASS] * 7 + ["000" + "1" * 45] * 3, threshold=0.85)
    assert says(unlucky_at_first) == "first_version"


def test_a_tie_that_is_out_of_reach_is_not_waited_for():
    baseline, candidate = [PASS] * 10, [PASS] * 3 + ["1" * 5 + "0" + "1" * 18] * 2 + ["1" * 23 + "0"] * 5
    verdict = gate(baseline, candidate, policy="not_worse")
    assert (says(verdict), verdict.runs) == ("no_better", 24)
    assert "a tie is out of reach" in verdict.objections[0].message
    assert gate(baseline, candidate, policy="not_worse", accept=[verdict.objections[0].accept]).ground


def test_the_loss_that_a_refusal_offers_is_enough():
    [objection] = gate([FAIL, *NINE], [FAIL, *NINE]).objections
    assert gate([FAIL, *NINE], [FAIL, *NINE], accept=[objection.accept]).accepted == ("loss:4",)


def test_one_missing_sample_withholds_even_a_clear_result():
    evidence = Evidence(tuple("abcdefghij"))
    *slots, last = evidence.lacking(decide(evidence, Rules()))
    for slot in slots:
        evidence.add(slot, slot.side == CANDIDATE)
    verdict = conclude(evidence, Rules())
    assert (verdict.outcome, verdict.rates, verdict.objections[0].message) == (
        "withheld",
        None,
        "1 of 60 samples are missing",
    )
    assert len(list(needs(lambda: evidence, Rules()))) == 1
    assert list(evidence.lacking(decide(evidence, Rules()))) == [last]


def test_the_two_versions_take_turns():
    slots = list(Evidence(("a", "b")).lacking(Need(Phase.MAIN, (BASELINE, CANDIDATE), ("a", "b"), 1)))
    order = [(BASELINE, "a"), (CANDIDATE, "a"), (CANDIDATE, "b"), (BASELINE, "b")]
    assert slots == [Slot(*each, Phase.MAIN, 0) for each in order]


def test_no_cases_is_no_pass():
    assert conclude(Evidence(()), Rules()).outcome == "withheld"


def test_a_rate_is_never_rounded_onto_its_threshold():
    assert [percent(0.78), percent(0.8496, 0.85), percent(0.9999), percent(0.85, 0.8496)] == [
        "78%",
        "84.96%",
        "99.99%",
        "85%",
    ]


@pytest.mark.parametrize(
    ("scenario", "cases", "trials", "lowest", "highest"),
    [
        *((f"{world}, identical: promoted", cases, 4000, 0, 5.5) for world in ("flaky", "noisy") for cases in (10, 30)),
        *((f"{world}, identical: blocked", cases, 4000, 0, 1.5) for world in ("flaky", "noisy") for cases in (10, 30)),
        ("flaky, +5: promoted", 30, 10_000, 85, 100),
        ("flaky, broken: promoted", 30, 1000, 0, 1),
        ("threshold 85, first version at 80: promoted", 10, 1000, 0, 4),
        ("threshold 85, first version at 90: promoted", 10, 1000, 99, 100),
    ],
)
def test_simulated_error_rates(scenario, cases, trials, lowest, highest):
    assert lowest <= measure(scenario, cases, trials, seed=1)[0] <= highest


def test_a_loss_on_code_that_only_later_rounds_show_still_refuses():
    """Code ties in the first round. The judge's gain needs a second, in which the candidate often fails on code."""
    cases = tuple(map(str, range(30)))
    by_code = Evidence(cases)
    judged = Evidence(cases, by_code=by_code)
    for side, case, repeat in itertools.product((BASELINE, CANDIDATE), range(30), range(6)):
        slot, is_new = Slot(side, str(case), "main", repeat), side == CANDIDATE
        code_passes = case < 25 and not (is_new and repeat > 2 and case < 6)
        by_code.add(slot, code_passes)
        judged.add(
            slot, code_passes and ((case, repeat) != (0, 0) if repeat < 3 and not is_new else is_new or repeat < 3)
        )
    verdict = decide(judged, Rules(accepted=Acceptances(grades="judge")))
    assert ([each.fault for each in verdict.objections], verdict.basis, verdict.runs) == ([Fault.WORSE], "code", 6)
