"""The CODEOWNERS rule that puts prompts, tools and evals before a person."""

import re
from collections.abc import Iterable, Sequence

from promptward.errors import InvalidInput
from promptward.files.drafts import FOLDERS
from promptward.files.reading import read_text
from promptward.project import CONFIG_FILE
from promptward_cli.edits import Edits
from promptward_evals.suites.working import EVALS

# In the order in which each host looks.
_PLACES = {
    "github": (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    "gitlab": ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"),
}
_OWNER = re.compile(r"@[\w.-]+(/[\w./-]+)?|[^\s@#]+@[\w-]+(\.[\w-]+)+")


def add_owners(edits: Edits, host: str, given: Sequence[str], jobs: Sequence[str], prompts: Sequence[str]) -> None:
    """The last rule for a path wins, so the user's narrower ones are repeated after these."""
    places = [edits.top / each for each in _PLACES[host]]
    file = next((each for each in places if each.exists()), places[0])
    lines = read_text(file).splitlines() if file.exists() else []
    rules = {re.split(r"(?<!\\)\s", line.strip())[0].rstrip("*").strip("/"): line for line in lines if line.strip()}
    owners = " ".join(_owners(edits, given))
    folders = dict.fromkeys([*FOLDERS.values(), EVALS, *(path.rpartition("/")[0] for path in prompts)])
    own = [f"{edits.folder}{each}/" for each in folders if not _is_under(each, folders)] + [edits.folder + CONFIG_FILE]
    # Whoever owns the folder of the jobs keeps them.
    shared = [each for each in (*jobs, file.relative_to(edits.top).as_posix()) if not _is_under(each, rules)]
    patterns = [re.sub(r"[\s#*?\[\]]", r"\\\g<0>", each) for each in (*own, *shared)]
    free = [each for each in patterns if each.rstrip("/") not in rules]
    if taken := [each for each in patterns if each not in free and not rules[each.rstrip("/")].endswith(owners)]:
        edits.notes.append(f"{edits.name(file)} already has owners for {', '.join(taken)}, who stay.")
    if not free:
        return edits.keep(file)
    # A rule with no owner would take the owners of a broader one away.
    rule = [f"/{each} {owners}" if owners else f"# /{each} @owner" for each in free]
    narrower = [line for path, line in rules.items() if _is_under(path, [each.rstrip("/") for each in free])]
    heading = ["# Prompts, their tools and their evals are reviewed together.", *["[Prompts]"] * (host == "gitlab")]
    edits.append(file, "\n".join([*heading, *rule, *narrower, ""]), unless=rule[0] + "\n")
    if not given:
        edits.notes.append(f"Name the reviewers in {edits.name(file)}" + f", which has {owners}" * bool(owners) + ".")
    return None


def _is_under(path: str, folders: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for folder in folders)


def _owners(edits: Edits, given: Sequence[str]) -> Sequence[str]:
    for each in given:
        if not _OWNER.fullmatch(each):
            raise InvalidInput(f"{each!r} cannot own code. Write @user, @organisation/team or an email address.")
    email = edits.repository.ask("config", "user.email") or ""
    return given or [email] * bool(_OWNER.fullmatch(email))
