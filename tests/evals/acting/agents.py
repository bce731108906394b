"""Fake models that call tools."""

import json
import re
import shutil
from pathlib import Path

from tests.fake_model import completion

EXAMPLES = Path(__file__).parents[3] / "docs/examples"


def calling(*calls, text=None):
    """Each call is a name and its arguments."""
    listed = [
        {
            "id": f"id{n}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for n, (name, given) in enumerate(calls)
    ]
    return completion(text, "tool_calls", tool_calls=listed)


def results(call):
    return [message["content"] for message in call.body["messages"] if message["role"] == "tool"]


def shop_assistant(call):
    """It chooses tools by their descriptions."""
    asked, seen = call.body["messages"][1]["content"], results(call)
    tools = {each["function"]["description"].split()[0]: each["function"]["name"] for each in call.body["tools"]}
    if not (number := re.search(r"\d{5}", asked)) or "Finds" not in tools:
        return "Hello."
    if not seen:
        return calling((tools["Finds"], {"number": number[0]}))
    if "refund" in asked.lower() and "delivered" in seen[-1]:
        return calling((tools["Refunds"], {"number": number[0]}))
    return f"I found: {seen[-1]}"


def copy_example(project, name):
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True)
