"""Imported prompts render here as MLflow's and Langfuse's own SDKs render them."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.peer_servers import mlflow_server
from promptward.registry import Registry
from tests.evals.stand_in_langfuse import PUBLIC, SECRET, TEXTS, VALUES, standing_in
from tests.loopback import on_loopback_only

SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}}
REGISTER = """
import json, sys, mlflow
prompts, values, schema = json.load(sys.stdin)
register, client = mlflow.genai.register_prompt, mlflow.MlflowClient()
rendered = {name: register(name, template).format(**values) for name, template in prompts.items()}

settings = {"provider": "openai", "model_name": "gpt-4o", "temperature": 0.2, "stop_sequences": ["END"]}
settings["extra_params"] = {"seed": 7, "colour": "red"}
register("support", "One {{q}}", "Start", {"team": "care"}, response_format=schema, model_config=settings)
for text in ("Two", "Three", "Four", "Five"):
    register("support", text)
client.delete_prompt_version("support", "2")
for alias, version in {"production": 1, "staging": 5, "Champion": 3}.items():
    mlflow.genai.set_prompt_alias("support", alias, version)
register("Support", "Another", model_config={"provider": "bedrock", "model_name": "titan"})
register("includes", "{% include 'tone' %}")
client.create_registered_model("not-a-prompt")
json.dump(rendered, open("rendered.json", "w"))
"""


def rendered_here(names, **values):
    with Registry() as registry:
        requests = {name: registry.fetch(name, version=1).prompt.render(VALUES, **values) for name in names}
    return {name: request.messages if request.text is None else request.text for name, request in requests.items()}


@on_loopback_only
def test_langfuses_sdk_reads_the_stand_in_and_renders_the_same(sqlite, monkeypatch):
    from langfuse import Langfuse

    history = [{"role": "user", "content": "earlier"}]
    chat = [{"type": "chatmessage", "role": "system", "content": text} for text in TEXTS]
    with standing_in(monkeypatch) as source:
        for index, prompt in enumerate([*TEXTS, "{% raw %}{{q}}{% endraw %} {% include 'tone' %}"]):
            source.add(f"texts/{index}", prompt)
        source.add("chat", [*chat, {"type": "placeholder", "name": "history"}])
        source.add("composed", "Before @@@langfusePrompt:name=texts/0|version=1@@@ after")
        sdk = Langfuse(public_key=PUBLIC, secret_key=SECRET, base_url=source.url, tracing_enabled=False)
        names = [each.name for each in sdk.api.prompts.list().data]
        theirs = {name: sdk.get_prompt(name, version=1).compile(**VALUES, history=history) for name in names}
        assert "includes are copied in" in sqlite.run("import", "langfuse", source.url).out
    assert len(theirs) == len(TEXTS) + 3
    assert rendered_here(theirs, history=history) == theirs


@pytest.fixture
def mlflow():
    if not (program := os.environ.get("TEST_MLFLOW")):
        pytest.skip("needs the path of MLflow's program in TEST_MLFLOW; .ci/run installs it")
    return Path(program)


@on_loopback_only
def test_a_real_mlflow_server(mlflow, sqlite, server, monkeypatch):
    monkeypatch.setattr("promptward_evals.moving_in.mlflow.PAGE", 3)
    jinja = "{% for each in [1, 2] %}\r\n{{ each }}. {{ q | upper }}{# why #}\n{%- endfor %}\n\n"
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a": {"b": "{{q}}"}}'}}
    prompts = {f"text-{index}": text for index, text in enumerate([*TEXTS, "{{{q}}} {{#x}}", jinja])}
    prompts["chat"] = [{"role": "user", "content": text} for text in TEXTS]
    prompts["chat"] += [{"role": "assistant", "content": "", "tool_calls": [call]}]
    prompts["jinja-chat"] = [{"role": "system", "content": "{{ name | lower }}\n"}, {"role": "user", "content": jinja}]
    with mlflow_server(mlflow, sqlite.root) as url:
        given, environment = json.dumps([prompts, VALUES, SCHEMA]), os.environ | {"MLFLOW_TRACKING_URI": url}
        subprocess.run(
            [mlflow.with_name("python"), "-c", REGISTER], input=given, text=True, env=environment, check=True
        )
        registered = time.time()
        said = sqlite.run("import", "mlflow", url, code=1).out
        again = sqlite.run("import", "mlflow", url, code=1).out

    assert rendered_here(prompts) == json.loads(Path("rendered.json").read_text())
    for words in [
        "support: 4 new versions, production -> v1, staging -> v4",
        "Their v3 is v2 here: earlier numbers are missing",
        "'Champion' is not a valid label",
        "no place here are left out: colour",
        "tags are left out: team",
        "'bedrock' is not a built-in provider",
        "It is Jinja",
        "it includes the fragment 'tone'",
        f"{len(prompts) + 3} prompts: {len(prompts) + 5} new versions, 2 labels set",
    ]:
        assert words in said
    assert "0 new versions, 0 labels set" in again
    live = sqlite.json("get", "support")
    assert (live["model"], live["params"]) == ("openai:gpt-4o", {"temperature": 0.2, "stop": ["END"], "seed": 7})
    assert live["response_format"]["json_schema"]["schema"] == SCHEMA
    first = Registry().list_versions("support")[-1]
    assert (first.message, registered - 300 < first.at.timestamp() < registered) == ("Start", True)
