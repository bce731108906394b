"""What `prompts init` writes for CI, agents and commits, checked by running it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(script, folder, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, input="{}", capture_output=True, text=True
    )


def in_a_subfolder(repo, monkeypatch):
    (repo.root / "prompts.yaml").unlink()
    top, repo.root = repo.root, repo.root / "my service"
    repo.write("prompts.yaml", "")
    monkeypatch.chdir(repo.root)
    return top


@pytest.mark.parametrize("nested", [False, True])
def test_the_github_workflows_pass_actionlint(repo, monkeypatch, nested):
    if not (actionlint := os.environ.get("TEST_ACTIONLINT") or shutil.which("actionlint")):
        pytest.skip("needs actionlint on the PATH, or its path in TEST_ACTIONLINT; .ci/run installs it")
    top = in_a_subfolder(repo, monkeypatch) if nested else repo.root
    repo.run(
        "init",
        "--ci",
        "github",
        *["--model", "azure:gpt", "--install", "promptward @ git+https://a.example/b"] * nested,
    )
    assert len(list((top / ".github/workflows").iterdir())) == 2
    shellcheck = Path(actionlint).with_name("shellcheck")
    linted = subprocess.run([actionlint, f"-shellcheck={shellcheck}"], cwd=top, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_github_jobs_run_as_written(repo, model, tmp_path_factory):
    def job(name):
        [job] = yaml.safe_load((repo.root / f".github/workflows/prompts-{name}.yml").read_text())["jobs"].values()
        [step] = [each for each in job["steps"] if f"prompts {name}" in each.get("run", "")]
        assert list(step["env"])[1:] == ["OPENAI_API_KEY", "OPENAI_BASE_URL"]
        return shell(step["run"], repo.root, RUNNER_TEMP=temp, BASE="main", HISTORY=temp / "history/history.json")

    temp = tmp_path_factory.mktemp("runner")
    repo.prompt()
    repo.suite()
    assert "PROMPTWARD" in repo.run("init", "--ci", "github").out
    repo.branch()
    assert job("nightly").returncode == 0
    repo.prompt("c1")
    done = job("check")
    assert (done.returncode, "no history" in done.stdout) == (1, False)
    assert done.stdout.startswith("::stop-commands::")
    assert sorted(each.name for each in (temp / "report").iterdir()) == ["junit.xml", "report.md"]


def test_the_gitlab_jobs_run_as_written(repo, model, monkeypatch):
    def job(name):
        script = "\n".join(
            [*jobs[".prompts-my-service"]["before_script"][1:], *jobs[f"prompts-{name}-my-service"]["script"]]
        )
        variables = jobs[".prompts-my-service"]["variables"]
        variables = {key: value.replace("$CI_PROJECT_DIR", str(top)) for key, value in variables.items()}
        return shell(script, top, **variables, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main").returncode

    top = in_a_subfolder(repo, monkeypatch)
    repo.write("../.gitlab-ci.yml", "# Ours.\ntest:\n  script: [make]")
    repo.prompt()
    repo.suite()
    repo.run("init", "--ci", "gitlab")
    assert (top / ".gitlab-ci.yml").read_text().startswith("# Ours.\ntest:\n  script: [make]\n")
    [included] = yaml.safe_load((top / ".gitlab-ci.yml").read_text())["include"]
    jobs = yaml.safe_load((top / included["local"]).read_text())
    repo.branch()
    repo.git("remote", "add", "origin", str(top))
    assert job("nightly") == 0
    repo.prompt("c1")
    assert job("check") == 1
    assert (top / jobs["prompts-check-my-service"]["artifacts"]["reports"]["junit"]).is_file()
    assert (top / jobs["prompts-nightly-my-service"]["artifacts"]["paths"][0]).is_file()


def test_nothing_of_the_users_is_overwritten_and_a_second_run_changes_nothing(repo):
    def files():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    settings = {"model": "x", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make lint"}]}]}}
    repo.write("prompts/sales.md", "Sell.")
    repo.write("AGENTS.md", "# Ours\r\nUse tabs.")
    repo.write("CODEOWNERS", "* @all\n/tools/ @tooling\n")
    repo.write(".claude/settings.json", json.dumps(settings))
    for name in (".github/workflows/prompts-check.yml", ".git/hooks/pre-commit"):
        repo.write(name, "ours")
    words = ("init", "--ci", "github", "--agent", "--pre-commit", "--owner", "@acme/ml")
    result = repo.json(*words)
    assert result["created"] == [".github/workflows/prompts-nightly.yml"]
    assert (repo.root / ".github/workflows/prompts-check.yml").read_text() == "ours"
    assert (repo.root / "AGENTS.md").read_bytes().startswith(b"# Ours\r\nUse tabs.\r\n\r\n<!-- prompts check -->\r\n")
    owners = (repo.root / "CODEOWNERS").read_text()
    assert owners.startswith("* @all\n/tools/ @tooling\n")
    assert "/prompts/ @acme/ml\n/fragments/ @acme/ml\n/evals/ @acme/ml\n" in owners
    merged = json.loads((repo.root / ".claude/settings.json").read_text())
    merged["hooks"]["Stop"].pop()
    assert merged == settings
    before = files()
    repo.run(*words)
    assert files() == before


def test_narrower_owners_stay_and_prompts_beside_the_application_are_covered(repo):
    repo.prompt(file="app/prompts/support.yaml", model="anthropic:claude-sonnet-4-5")
    repo.suite()
    repo.write(".github/CODEOWNERS", "/evals/legacy/ @bob\n/.github/ @security\n")
    repo.run("init", "--ci", "github", "--owner", "@ml")
    added = (repo.root / ".github/CODEOWNERS").read_text().split("together.\n")[1]
    assert added.endswith("/evals/ @ml\n/app/prompts/ @ml\n/prompts.yaml @ml\n/evals/legacy/ @bob\n")
    assert "secrets.ANTHROPIC_API_KEY" in (repo.root / ".github/workflows/prompts-check.yml").read_text()
    repo.prompt(file="app/prompts/support.yaml")
    assert "prompts-check.yml differs from what would be written now" in repo.run("init", "--ci", "github").out


@pytest.mark.parametrize("ours", ["stages: [build]\n...\n", 'stages: [build]\n"include": [ours.yml]\n'])
def test_a_gitlab_pipeline_that_an_include_would_break_is_left_alone(repo, ours):
    repo.write(".gitlab-ci.yml", ours)
    assert "under `include:`" in repo.run("init", "--ci", "gitlab").out
    assert (repo.root / ".gitlab-ci.yml").read_text() == ours
    assert yaml.safe_load((repo.root / ".gitlab/prompts.yml").read_text())[".prompts"]["stage"] == "build"


def test_each_project_gets_its_hook_and_no_hook_leaves_the_repository(repo, tmp_path_factory):
    (repo.root / "prompts.yaml").unlink()
    repo.git("config", "core.hooksPath", str(shared := tmp_path_factory.mktemp("hooks")))
    repo.run("init", "svc/bot")
    assert "run this from a pre-commit hook" in repo.run("init", "--agent", "--pre-commit").out
    assert not [*shared.iterdir(), *repo.root.glob("prompts*")]
    repo.run("init", "bot", "--agent")
    assert "several projects" in repo.run("init", "--agent", code=2).err
    first, _ = json.loads((repo.root / ".claude/settings.json").read_text())["hooks"]["Stop"]
    shutil.rmtree(repo.root / "svc")
    assert subprocess.run(["sh", "-c", first["hooks"][0]["command"]], capture_output=True).returncode == 1


def test_a_fault_writes_nothing(repo):
    repo.write(".claude/settings.json", '{"hooks": [}')
    assert "settings.json:1: not valid JSON" in repo.run("init", "--ci", "github", "--agent", code=2).err
    assert "cannot own code" in repo.run("init", "--ci", "github", "--owner", "ml\n* @me", code=2).err
    assert "credentials" in repo.run("init", "--ci", "gitlab", "--install", "git+https://u:t@a.example/b", code=2).err
    assert sorted(each.name for each in repo.root.iterdir()) == [".claude", ".git", "prompts.yaml"]


def test_the_stop_hook_and_the_commit_hook_run_as_written(repo, model, monkeypatch):
    top = in_a_subfolder(repo, monkeypatch)
    repo.start(cases=["c0", "c1"])
    repo.run("init", "--agent", "--pre-commit")
    [[hook]] = (each["hooks"] for each in json.loads((top / ".claude/settings.json").read_text())["hooks"]["Stop"])
    repo.prompt("c0")
    held = shell(hook["command"], "/", CLAUDE_PROJECT_DIR=top)
    assert (held.returncode, "c0 (passed 0/3" in held.stderr) == (2, True)
    repo.commit()
    repo.prompt("{{ unknown }}")
    refused = shell("git commit --all --message change", top)
    assert (refused.returncode, "unknown" in refused.stderr) == (1, True)


@pytest.mark.slow
def test_the_hook_for_the_pre_commit_framework(repo, tmp_path_factory):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    repo.write(".pre-commit-config.yaml", {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]})
    repo.start()
    run = f"pre-commit validate-manifest {ROOT}/.pre-commit-hooks.yaml && pre-commit run --all-files"
    home = tmp_path_factory.mktemp("pre-commit")
    assert shell(run, repo.root, PRE_COMMIT_HOME=home).returncode == 0
    repo.prompt("{{ unknown }}")
    assert "unknown" in shell(run, repo.root, PRE_COMMIT_HOME=home).stdout
