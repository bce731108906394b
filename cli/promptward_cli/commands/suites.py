"""Commands for suites."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from promptward.content.diff import difference_text
from promptward.content.names import Kind, optional_version
from promptward.errors import InvalidInput, NoRegistry, NotFound, Refused
from promptward.files import names_a_file
from promptward.terminal import count, one_line, table
from promptward_cli import output
from promptward_cli.arguments import Json, Message, Name, OptionalVersion, open_registry
lazy from promptward.content.lint import Remark, lint, refuse_errors
lazy from promptward.content.suite import Suite
lazy from promptward.content.suite_changes import SuiteChanges, describe_assertion, suite_changes
lazy from promptward.registry import Registry
lazy from promptward_evals import load_suite
lazy from promptward_evals.linting import prompts_for
lazy from promptward_evals.suites.working import edited_file

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Push, review and approve the suites that the gate runs."
)

FileOrName = Annotated[str, typer.Argument(metavar="FILE|NAME", help="A suite file, or the prompt of a pushed suite.")]
_NEW_CASES_NAMED = 20


def _read(registry: Registry, which: str, version: str | None) -> Suite:
    if version is not None and names_a_file(version):
        if (suite := load_suite(version)).prompt != which:
            raise InvalidInput(f"{version} is the suite of {suite.prompt!r}, not of {which!r}.")
        return suite
    if not names_a_file(which):
        suite = registry.read_suite(which, optional_version(version))
        if version is None and (file := edited_file(suite)):
            output.note(f"This is the latest pushed suite. {file} differs from it; to use the file, name it instead.")
        return suite
    if version is not None:
        raise InvalidInput("Give a file, or a name and a version.")
    return load_suite(which)


def _approved_version(registry: Registry, name: str) -> int | None:
    try:
        approval = registry.current_approval(name)
    except NoRegistry:
        return None
    return approval.version if approval else None


def _linted(registry: Registry, suite: Suite) -> list[Remark]:
    """The registry refuses the same errors, but only after the reviewer has read and answered."""
    refuse_errors(remarks := lint(suite, prompts_for(suite, Path.cwd(), registry, working_too=False)))
    return remarks


def _summary(suite: Suite) -> str:
    settings = ", ".join(f"{key} {value}" for key, value in vars(suite.gate).items() if value is not None)
    idle = len(suite.cases) - len(suite.gate_cases)
    left_out = f" ({idle} cannot fail, and the gate leaves them out)" if idle else ""
    parts = [f"{count(len(suite.cases), 'case')}{left_out}", settings]
    parts += [f"judge {suite.standing.judge}, {suite.standing.state}"] if suite.standing else []
    parts += [f"target {suite.target}"] * bool(suite.target) + [f"watch {', '.join(suite.watch)}"] * bool(suite.watch)
    return one_line("; ".join(parts))


def _review(registry: Registry, suite: Suite, against: int | None) -> tuple[SuiteChanges, str]:
    changes = suite_changes(registry.read_suite(suite.prompt, against) if against else None, suite)
    lines = [f"Suite for {suite.prompt}: {_summary(suite)}"]
    lines.append(f"Compared with v{against}:" if against else "No suite is approved yet.")
    rest = len(changes.added) - _NEW_CASES_NAMED
    added = [*changes.added[:_NEW_CASES_NAMED], *[f"and {rest:,} more"] * (rest > 0)]
    for title, entries in (("Weaker, or possibly so", changes.weaker), ("New cases", added), ("Other", changes.other)):
        lines += ["", f"{title}:", *(f"  {one_line(entry)}" for entry in entries)] if entries else []
    lines += map(difference_text, changes.code)
    return changes, "\n".join(lines + ["No difference."] * (len(lines) == 2))


@app.command()
def push(
    file: Annotated[Path, typer.Argument(help="A suite file.")], message: Message = "", as_json: Json = False
) -> None:
    """Store a suite for review. The gate ignores it until it is approved."""
    pushed = open_registry(file).push_suite(load_suite(file), message)
    output.present(as_json, pushed, f"{pushed.name} suite v{pushed.version}")


@app.command()
def approve(
    which: FileOrName,
    version: OptionalVersion = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve without asking.")] = False,
    message: Message = "",
    as_json: Json = False,
) -> None:
    """Show what a suite changes, then make it the one that the gate runs. A new file is pushed too."""
    registry = open_registry(*[Path(which)] * names_a_file(which))
    suite = _read(registry, which, version)
    suite.check_approvable()
    remarks = _linted(registry, suite)
    try:
        registry.list_versions(suite.prompt)
    except NoRegistry:
        pass
    except NotFound as error:
        output.note(f"Note: {error}")
    replacing = _approved_version(registry, suite.prompt)
    changes, review = _review(registry, suite, replacing)
    unchanged = replacing is not None and registry.read_suite(suite.prompt, replacing).digest == suite.digest
    if not unchanged:
        (output.note if as_json else lambda text: output.present(False, None, text))(review + "\n")
        for remark in remarks:
            output.note(str(remark))
    if not (yes or unchanged):
        if not sys.stdin.isatty():
            raise InvalidInput("There is no terminal to ask on. Read the changes above, then add --yes.")
        if not typer.confirm("Approve?", err=True):
            raise Refused("Not approved.")
    approval = registry.approve_suite(suite, replacing=replacing, message=message)
    text = f"{approval.name} suite v{approval.version} is {'already ' * unchanged}approved."
    output.present(as_json, {**vars(approval), "changes": changes, "notes": remarks}, text)


@app.command()
def show(name: Name, version: OptionalVersion = None, as_json: Json = False) -> None:
    """Print a suite. The default is the approved version, else the latest."""
    registry = open_registry()
    approval = registry.current_approval(name)
    content = registry.read_content(
        Kind.SUITE, name, optional_version(version) or (approval.version if approval else None)
    )
    suite = Suite.from_body(content.body)
    approval = approval if approval and approval.version == content.version else None
    rows = (
        [case.id, "yes" * case.required, ", ".join(case.tags), "; ".join(map(describe_assertion, case.assertions))]
        for case in suite.cases
    )
    title = (
        f"{name} suite v{content.version}, {f'approved by {approval.actor}' if approval else 'not the approved one'}"
    )
    data = {"version": content.version, "digest": content.digest, "approval": approval, **content.body}
    header = ["case", "required", "tags", "assertions"]
    output.present(as_json, data, lambda: f"{title}\n{_summary(suite)}\n\n{table(header, rows)}")


@app.command()
def diff(which: FileOrName, old: OptionalVersion = None, new: OptionalVersion = None, as_json: Json = False) -> None:
    """Show what a suite adds, drops and weakens: against the approved one, or between two versions."""
    registry = open_registry()
    suite = _read(registry, which, new or old)
    against = optional_version(old) if new else _approved_version(registry, suite.prompt)
    output.present(as_json, *_review(registry, suite, against))
