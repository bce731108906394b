"""Times whole `prompts check` processes in git repositories, and promptfoo on the same two prompts, cases and repeats.

`make bench` runs this without a network.
"""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner_speed import PROMPTS, TEMPLATE, environment_for, mock_provider, tests_for, timed

REWORDED = TEMPLATE.replace("Summarise", "Sum up")
# Prompts, cases of each, other files in the repository, and whether a suite reads outside evals/.
PROJECTS = {
    "10 cases": (1, 10, 0, False),
    "1,000 cases": (1, 1000, 0, False),
    "300 prompts of 30 cases": (300, 30, 0, False),
    "10 cases among 20,000 files": (1, 10, 20_000, False),
    "The same, with `watch:`": (1, 10, 20_000, True),
}


def write_repository(folder: Path, prompts: int, cases: int, others: int, watches: bool) -> None:
    files = {"prompts.yaml": "", ".gitignore": "log\n", "data.txt": ""}
    for number in range(prompts):
        files[f"prompts/team/p{number}.yaml"] = prompt_file(TEMPLATE)
        files[f"evals/p{number}.yaml"] = "watch: [data.txt]\n" * watches + tests_for("suite", cases)
    files |= {f"src/{number % 200}/{number}.py": f"value = {number}\n" * 100 for number in range(others)}
    both = json.dumps([TEMPLATE, REWORDED])
    files["promptfooconfig.yaml"] = (
        f"prompts: {both}\nproviders: [openai:chat:gpt-4o-mini]\n{tests_for('suite', cases)}"
    )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "base"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)


def prompt_file(template: str) -> str:
    return f"model: openai:gpt-4o-mini\ntemplate: {json.dumps(template)}\n"


def median_seconds(command: list[str], folder: Path, port: int, runs: int) -> str:
    seconds = []
    for _ in range(runs):
        with TemporaryDirectory() as store:
            seconds.append(timed(command, folder, environment_for(Path(store), port))[0])
        shutil.rmtree(folder / ".prompts", ignore_errors=True)
    return f"{statistics.median(seconds):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", help="its executable; without it, only promptward is timed")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    check = [PROMPTS, "check", "-j", "64"]
    peer = [str(Path(options.promptfoo or "").absolute()), "eval", "-j", "64", "--repeat", "3", "--no-cache"]
    print("| Project | Another file changed | One prompt changed | promptfoo |\n| --- | --- | --- | --- |")
    with mock_provider(0) as port:
        for title, shape in PROJECTS.items():
            with TemporaryDirectory() as name:
                write_repository(folder := Path(name), *shape)
                (folder / "README.md").write_text("Words.")
                times = [median_seconds(check, folder, port, options.runs)]
                (folder / "prompts/team/p0.yaml").write_text(prompt_file(REWORDED))
                times.append(median_seconds(check, folder, port, options.runs))
                quiet = [*peer, "--no-table", "--no-progress-bar"]
                times.append(median_seconds(quiet, folder, port, options.runs) if options.promptfoo else "-")
            print(f"| {title} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
