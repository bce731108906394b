"""The same configs, here and in the real promptfoo."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[3]

# promptfoo reports usage even when told not to, so everything runs where only loopback exists.
ALONE = """
ip link set lo up
rm -f port
{python} {mock} 0 > port & trap "kill $!" EXIT
until [ -s port ]; do sleep 0.05; done
export OPENAI_BASE_URL=http://127.0.0.1:$(cat port)/v1 OPENAI_API_KEY=mock PATH={bin}:$PATH
export PROMPTFOO_CONFIG_DIR=$PWD/peer PROMPTFOO_DISABLE_TELEMETRY=1 PROMPTFOO_DISABLE_UPDATE=1
{commands}
"""


def alone(commands):
    paths = {"python": sys.executable, "bin": Path(sys.executable).parent, "mock": ROOT / "benchmarks/mock_provider.py"}
    script = ALONE.format(commands=commands, **{name: shlex.quote(str(path)) for name, path in paths.items()})
    command = ["unshare", "-rn", "sh", "-c", script]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    return done.returncode, done.stdout + done.stderr


def results(program, file, flags=""):
    code, printed = alone(f"{program} eval --no-table -o {file} {flags}")
    assert code == 100, printed
    rows = json.loads(Path(file).read_text())["results"]["results"]
    return {
        (row["testIdx"], row["promptIdx"]): {
            "prompt": row["prompt"]["raw"],
            "label": row["prompt"]["label"],
            "output": row["response"]["output"],
            "verdict": (row["success"], row["failureReason"], round(row["score"], 9)),
            "metrics": {name: round(score, 9) for name, score in row["namedScores"].items()},
            "assertions": [each["pass"] for each in row["gradingResult"]["componentResults"]],
        }
        for row in rows
    }


@pytest.fixture
def promptfoo():
    if not (program := os.environ.get("TEST_PROMPTFOO")):
        pytest.skip("needs promptfoo's path in TEST_PROMPTFOO, and Node.js; .ci/run installs them")
    return shlex.quote(program)


def test_a_broad_config_gives_the_same_results(promptfoo):
    shutil.copytree(ROOT / "tests/data/migration/broad", ".", dirs_exist_ok=True)
    ours = results("prompts", "ours.json")
    assert len(ours) > 90
    assert ours == results(promptfoo, "theirs.json")


def test_a_typical_config_gives_the_same_results_then_imports_and_promotes(promptfoo):
    shutil.copytree(ROOT / "tests/data/migration/typical", ".", dirs_exist_ok=True)
    theirs = results(promptfoo, "theirs.json")
    assert results("prompts", "ours.json") == theirs
    steps = ["import promptfoo --threshold 0.6", "push prompts/summary.yaml", "suite approve evals/summary.yaml --yes"]
    code, printed = alone(" && ".join(f"prompts {step}" for step in [*steps, "promote summary v1 --json > gate.json"]))
    report = json.loads(Path("gate.json").read_text())
    assert (code, report["promoted"]) == (0, True), printed
    assert [key for key, row in sorted(theirs.items()) if not row["verdict"][0]] == [(2, 0), (4, 0)]
    assert [each["case"] for each in report["failed"]] == ["rambling", "wrong answer"]


def test_a_judged_config_gives_the_same_results(promptfoo):
    shutil.copytree(ROOT / "tests/data/migration/judged", ".", dirs_exist_ok=True)
    theirs = results(promptfoo, "theirs.json", "--grader openai:chat:judge")
    assert results("prompts", "ours.json", "--grader openai:chat:judge") == theirs
    assert theirs[1, 0]["assertions"] == [False, True, True, False]
