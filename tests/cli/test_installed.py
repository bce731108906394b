"""The demo on the real model, from installs outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def install(environment, requirement):
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", requirement], check=True)
    return environment / "bin/prompts"


def check_demo(prompts, tmp_path):
    own_registry = tmp_path / "own.db"
    environment = os.environ | {"PROMPTS_URL": f"sqlite:///{own_registry}"}
    out = subprocess.check_output([prompts, "demo"], env=environment, text=True)
    story = [
        "Promoted order-number v1",
        "Failed:",
        ": contains: ",
        "Refused order-number v2",
        "Promoted order-number v3",
    ]
    story += ["application got order-number v3", "v3 -> v1", "application got order-number v1"]
    assert re.search(".*".join(story), out, re.DOTALL), out
    assert not own_registry.exists()


def test_from_a_wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    prompts = install(tmp_path / "env", wheel)
    shipped = {each.name for each in (tmp_path / "env").rglob("promptward_server/pages/**/*.*")}
    assert {"base.html", "matrix.html", "pages.js", "base.css"} <= shipped
    without_extra = subprocess.run([prompts, "demo"], capture_output=True, text=True)
    assert (without_extra.returncode, "pip install 'ctranslate2" in without_extra.stderr) == (2, True)
    check_demo(install(tmp_path / "env", f"{wheel}[local]"), tmp_path)


def test_from_a_git_url(tmp_path):
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".git", ".venv*", ".peers"))
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=clone, check=True)
    # Older pips need a host in the URL.
    check_demo(install(tmp_path / "env", f"promptward[local] @ git+file://localhost{clone}"), tmp_path)
