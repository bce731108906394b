"""A user's project, driven through the command line."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
import yaml

from promptward_cli.main import run

CASES = [f"c{number}" for number in range(10)]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, root, url, capsys):
        self.root, self.url, self._capsys = root, url, capsys

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def run(self, *words, code=0):
        self._capsys.readouterr()
        result = Result(run([str(word) for word in words]), *self._capsys.readouterr())
        assert result.code == code, result.out + result.err
        return result

    def json(self, *words, code=0):
        return self.run(*words, "--json", code=code).json

    def spawn(self, *words):
        command = [sys.executable, "-m", "promptward_cli", *map(str, words)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("add", "--all", ":/")
        self.git("commit", "--allow-empty", "--message", "change")

    def branch(self, name="feature"):
        """Commits what is there as the base, and leaves it."""
        self.commit()
        self.git("switch", "--create", name)

    def prompt(self, fails="", name="support", file="prompts/support.yaml", **keys):
        """Writes a prompt that the fake model gets wrong on the named cases."""
        messages = [{"role": "system", "content": f"fail {fails}"}, {"role": "user", "content": "{{ q }}"}]
        return self.write(file, {"name": name, "model": "openai:gpt-4o-mini", "messages": messages, **keys})

    def push(self, fails="", name="support", **keys):
        """Returns `vN`."""
        return self.run("push", self.prompt(fails, name, **keys)).out.split()[-1]

    def start(self, fails="", **keys):
        """A base with one prompt and its suite, and a branch from it."""
        self.prompt(fails)
        self.suite(**keys)
        self.branch()

    def suite(self, cases=CASES, required=(), gate=None, name="support", file="evals/support.yaml", **keys):
        tests = [{"id": case, "vars": {"q": case}, "required": case in required} for case in cases]
        default = {"assert": [{"type": "equals", "value": "right"}]}
        suite = {"prompt": name, "gate": {"threshold": 0.5, **(gate or {})}, "defaultTest": default, "tests": tests}
        return self.write(file, suite | keys)

    def approve(self, **keys):
        return self.run("suite", "approve", self.suite(**keys), "--yes")

    def release(self, fails="", **keys):
        version = self.push(fails, **keys)
        self.run("promote", keys.get("name", "support"), version)
        return version

    def config(self, prompts=("{{ q }}",), providers=("echo",), **keys):
        return self.write("promptfooconfig.yaml", {"prompts": list(prompts), "providers": list(providers), **keys})

    def rows(self, *words, code=0):
        """Runs the promptfoo config, and returns its results."""
        self.last = self.run("eval", *words, "-o", "results.json", code=code)
        return json.loads((self.root / "results.json").read_text())["results"]["results"]

    def outputs(self, *words, code=0):
        return [row["response"]["output"] for row in self.rows(*words, code=code)]

    def live(self):
        return self.json("get", "support")["version"]

    @contextmanager
    def database(self):
        engine = sa.create_engine(self.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        with engine.begin() as connection:
            yield connection

    def sql(self, statement):
        with self.database() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
