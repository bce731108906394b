"""An output to label, and a calibration's figures."""

from collections import Counter
from contextlib import suppress
from textwrap import indent

from promptward.content.calibration import LABELS_ADVISED, LABELS_REQUIRED, LOWEST_AGREEMENT, Agreement
from promptward.content.suite import Case
from promptward.errors import InvalidField
from promptward.gate.verdict import percent
from promptward.results.examples import Example, steps_in
from promptward.terminal import command, dollars, milliseconds, one_line, printable, shortened, table
from promptward_evals.graders.assertions import filled_value, with_templates
from promptward_evals.graders.expectation import quoted
from promptward_evals.judge.material import text_of
from promptward_evals.reports.parts import section
lazy from promptward_evals.judge.calibrating import CalibrationReport, Measurement


def rubric_lines(example: Example, case: Case | None) -> list[str]:
    lines = []
    for each in case.judged if case else ():
        value = each.get("value")
        with suppress(InvalidField):
            value = with_templates(each["type"], value, lambda text: filled_value(text, Case("", example.vars, [])))
        about = "".join(f" ({key} {each[key]})" for key in ("file", "threshold") if key in each)
        lines.append(f"{each['type']}{about}" + ("" if value is None else f": {text_of(value)}"))
    return lines


def example_parts(example: Example, case: Case | None) -> dict[str, str]:
    """Nothing here shows what the judge made of it, or which version wrote it."""
    details = example.details
    parts = {f"Input {name}": text_of(value) for name, value in example.vars.items()}
    parts["Retrieved"] = "\n\n".join(details.get("context", ()))
    parts["Tool calls"] = "\n".join(map(text_of, steps_in(details.get("turns", ()))))
    parts |= {f"File {name}": text_of(text) for name, text in details.get("files", {}).items()}
    parts = {title: text for title, text in parts.items() if text} | {"Output": example.output or " "}
    return parts | {"It passes if it meets all of": "\n".join(rubric_lines(example, case))}


def example_text(example: Example, case: Case | None) -> str:
    parts = example_parts(example, case)
    return "\n".join(
        f"{one_line(title)}:\n{indent(printable(text), '  | ', lambda _: True)}" for title, text in parts.items()
    )


def labels_line(passes: int, failures: int) -> str:
    need = f"A calibration needs {LABELS_REQUIRED} of each, and {LABELS_ADVISED} are advised."
    return f"Labelled: {passes:,} pass, {failures:,} fail. {need}"


def calibration_text(report: CalibrationReport) -> str:
    measurements = report.measurements
    titles = [str(each.judge) for each in measurements]
    titles = [f"{title} #{n}" if titles.count(title) > 1 else title for n, title in enumerate(titles, 1)]
    lines = []
    for title, each in zip(titles, measurements, strict=True):
        lines += _disagreements(title, each)
    left_out = Counter(
        (each.label.example.case, each.reason) for each in measurements[0].judged if each.verdict is None
    )
    lines += section("Left out:", [f"{case or 'no case'} ({n}): {reason}" for (case, reason), n in left_out.items()])
    lines += section("Rubrics with too few labels that agree:", [shortened(each, 200) for each in report.unlabelled])
    columns = list(map(_figures, measurements))
    lines += [table(["", *titles], [[name, *(each[name] for each in columns)] for name in columns[0]]), ""]
    return "\n".join([*lines, *_ending(report)])


def _disagreements(title: str, measurement: Measurement) -> list[str]:
    lines = []
    for label, verdict, reason in sorted(measurement.disagreements, key=lambda each: each.label.example.case or ""):
        labelled, judged = ("fail", "pass") if verdict else ("pass", "fail")
        lines.append(f"{label.example.case or 'no case'}: labelled {labelled}, judged {judged}")
        lines += [f"  output {quoted(label.example.output, 300)}", f"  {reason}"]
    return section(f"Disagreements with {one_line(title)}:", lines)


def _agreement(agreement: Agreement) -> str:
    if not agreement.labels:
        return "no labels"
    bound = percent(agreement.lower_bound, LOWEST_AGREEMENT)
    weighted = " weighted" * (abs(agreement.share - agreement.agreed / agreement.labels) > 0.005)
    return f"{agreement.agreed}/{agreement.labels}, {percent(agreement.share)}{weighted} (at least {bound})"


def _figures(measurement: Measurement) -> dict[str, str]:
    calibration, kappa = measurement.calibration, measurement.calibration.kappa
    return {
        "agrees on passes": _agreement(calibration.passes),
        "agrees on failures": _agreement(calibration.failures),
        "kappa": "undefined" if kappa is None else f"{kappa:.2f}",
        "cost per output": dollars(measurement.cost),
        "time per call": milliseconds(measurement.latency_ms),
        "calls made now": f"{measurement.calls:,}",
        "calibrated": "no" if calibration.shortfalls else "yes",
    }


def _ending(report: CalibrationReport) -> list[str]:
    own, *others = report.measurements
    lines = [f"Wrote {report.file}"]
    if report.calibrated:
        approve = command("suite", "approve", report.suite_file)
        return [*lines, f"{own.judge} is calibrated. Its grades decide once you run: {approve}"]
    lines.append(f"{own.judge} is not calibrated: {'; '.join(own.calibration.shortfalls)}.")
    if any(not each.calibration.shortfalls for each in others):
        return [*lines, "Put a set-up that is calibrated under `judge:`, and run this again. Its grades are kept."]
    advice = (
        "Label more"
        if own.calibration.passes.share + own.calibration.failures.share > 1.8
        else "Sharpen the rubric, try another judge with --compare, or label more"
    )
    return [*lines, f"{advice}: {command('judge', 'label', report.suite_file)}"]
