"""The CODEOWNERS rule that puts prompts, tools and evals before a person."""

import re
from collections.abc import Sequence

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


def add_owners(edits: Edits, host: str, given: Sequence[str], jobs: Sequence[str]) -> None:
    """The last rule for a path wins, so paths that have one of their own are left out."""
    places = [edits.top / each for each in _PLACES[host]]
    path = next((each for each in places if each.exists()), places[0])
    lines = read_text(path).splitlines() if path.exists() else []
    ruled = [re.split(r"(?<!\\)\s", line.strip().removeprefix("# /"))[0].strip("/") for line in lines]
    own = [*(f"{edits.folder}{each}/" for each in (*FOLDERS.values(), EVALS)), edits.folder + CONFIG_FILE, *jobs]
    patterns = [re.sub(r"[\s#*?\[\]]", r"\\\g<0>", each) for each in (*own, path.relative_to(edits.top).as_posix())]
    owners = " ".join(_owners(edits, given))
    if not (
        free := [each for each in patterns if not any(f"{rule}/".startswith(each.rstrip("/") + "/") for rule in ruled)]
    ):
        return edits.keep(path)
    # A rule with no owner would take the owners of a broader one away.
    rule = [f"/{each} {owners}" if owners else f"# /{each} @owner" for each in free]
    heading = ["# Prompts, their tools and their evals are reviewed together.", *["[Prompts]"] * (host == "gitlab")]
    edits.append(path, "\n".join([*heading, *rule, ""]), unless=rule[0] + "\n")
    if not given:
        edits.notes.append(f"Name the reviewers in {edits.name(path)}" + f", which has {owners}" * bool(owners) + ".")
    return None


def _owners(edits: Edits, given: Sequence[str]) -> Sequence[str]:
    for each in given:
        if not _OWNER.fullmatch(each):
            raise InvalidInput(f"{each!r} cannot own code. Write @user, @organisation/team or an email address.")
    email = edits.repository.ask("config", "user.email") or ""
    return given or [email] * bool(_OWNER.fullmatch(email))
