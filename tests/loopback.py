"""Peers report usage, so a test that runs one runs again in a network namespace that has only loopback."""

import os
import subprocess
import sys
from functools import wraps
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_INSIDE = "TEST_ON_LOOPBACK_ONLY"
QUIET = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


def on_loopback_only(test):
    @pytest.mark.slow
    @wraps(test)
    def run(**fixtures):
        if os.environ.get(_INSIDE):
            return test(**fixtures)
        itself = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        command = [*alone, sys.executable, "-m", "pytest", "-q", "-m", "slow", "-p", "no:cacheprovider", itself]
        environment = os.environ | QUIET | {_INSIDE: "1"}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)
        assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr
        return None

    return run
