import re
import sys
from pathlib import Path

import pytest

from promptward import InvalidInput
from promptward.results.samples import Result, Transcript
from promptward_evals.providers.plugins import open_plugin
from promptward_evals.providers.provider import Reply
from tests.evals.providers.calls import complete, request

MANUAL = (Path(__file__).parents[3] / "docs/providers.md").read_text()


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    """The manual's plugin, as pip would leave it."""
    (tmp_path / "shout.py").write_text(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[-1])
    (info := tmp_path / "shout-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[promptward.providers]\nshout = shout:Shout\nbroken = shout:Absent\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("shout", None)


def test_a_plugin_is_found_by_its_prefix(sqlite):
    transcript = complete(open_plugin("shout:loud:v2", {"ending": "?"}), request(None)).transcript
    assert (transcript.output, transcript.model, open_plugin("whisper:x", {})) == ("HELLO?", "loud:v2", None)
    with pytest.raises(InvalidInput, match="'broken' cannot be set up: AttributeError"):
        open_plugin("broken", {})
    file = sqlite.write("p.yaml", {"model": "shout:loud", "template": "x"})
    assert "not a built-in provider" in sqlite.run("push", file, code=2).err


@pytest.mark.parametrize(
    "outcome",
    [
        RuntimeError("refused hunter2-secret"),
        SystemExit(0),
        "text",
        Reply("answered", Transcript("x")),
        Reply(Result.ANSWERED, Transcript()),
        Reply(Result.ANSWERED, Transcript(5)),
        Reply(Result.ANSWERED, Transcript("x"), input_tokens=1.5),
        Reply(Result.ANSWERED, Transcript("x"), cost=float("nan")),
        Reply(Result.ANSWERED, Transcript("x", metadata={"a": object()})),
    ],
)
def test_a_plugins_bug_is_an_error_and_never_a_failure(monkeypatch, outcome):
    async def misbehave(self, asked):
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    monkeypatch.setattr("shout.Shout.complete", misbehave)
    reply = complete(open_plugin("shout", {"apiKey": "hunter2-secret"}), request(None))
    assert (reply.result, "'shout'" in reply.transcript.error) == ("error", True)
    assert "hunter2" not in reply.transcript.error
