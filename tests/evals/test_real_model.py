"""SmolLM2, downloaded from Hugging Face."""

import pytest

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def samples(project, question, *, model=MODEL, code=0, **params):
    file = project.write("p.yaml", {"model": f"local:{model}", "params": params, "template": "{{ q }}"})
    project.write(
        "evals/p.yaml", {"tests": [{"vars": {"q": question}, "assert": [{"type": "icontains", "value": "paris"}]}]}
    )
    result = project.run("eval", file, code=code)
    return result.err if code else project.json("show", "p")["samples"]


def outputs(found):
    return {sample["attempt"]["transcript"]["output"] for sample in found}


def test_it_answers_and_follows_its_parameters(sqlite):
    question = "What is the capital of France?"
    found = samples(sqlite, question, max_tokens=12)
    assert ({sample["status"] for sample in found}, len(outputs(found))) == ({"passed"}, 1)
    assert outputs(samples(sqlite, question, max_tokens=12, stop=" of")) == {"The capital"}
    attempt = samples(sqlite, question, max_tokens=2)[0]["attempt"]
    assert (attempt["output_tokens"], attempt["transcript"]["finish_reason"], attempt["cost"]) == (2, "length", 0)
    assert len(outputs(samples(sqlite, "Tell a story.", max_tokens=12, temperature=1.5))) > 1


def test_an_overlong_prompt_is_the_versions_own_fault(sqlite):
    [sample, *_] = samples(sqlite, "word " * 9000)
    assert (sample["attempt"]["result"], sample["status"]) == ("rejected", "failed")


def test_a_folder_works_and_what_cannot_run_is_refused(sqlite, monkeypatch):
    from promptward_evals.providers.checkpoints import Checkpoint

    (sqlite.root / "models").mkdir()
    (sqlite.root / "models/small").symlink_to(Checkpoint(MODEL).folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(sqlite.root / "cache"))
    assert (
        samples(sqlite, "What is the capital of France?", model="models/small", max_tokens=12)[0]["status"] == "passed"
    )
    assert "seed, which local models do not support" in samples(sqlite, "x", model="models/small", code=2, seed=1)
    sqlite.write("models/gpt/config.json", '{"model_type": "gpt2"}')
    assert "only plain Llama models" in samples(sqlite, "x", model="models/gpt", code=2)
    assert "neither a folder nor" in samples(sqlite, "x", model="./no/such/folder", code=2)


def test_a_check_sees_a_real_regression(repo):
    def prompt(template):
        repo.write("prompts/p.yaml", {"model": f"local:{MODEL}", "params": {"max_tokens": 12}, "template": template})

    prompt("What is the capital of {{ country }}?")
    repo.write(
        "evals/p.yaml", {"tests": [{"vars": {"country": "France"}, "assert": [{"type": "contains", "value": "Paris"}]}]}
    )
    repo.branch()
    prompt("Name a cheese from {{ country }}.")
    assert "Paris" in repo.json("check", code=1)["suites"][0]["regressions"][0]["baseline_output"]
    prompt("What is the capital city of {{ country }}?")
    repo.run("check")
