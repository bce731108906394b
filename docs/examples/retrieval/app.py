"""Answers from the handbook. It is the application as it runs in production, and knows nothing of evals."""

import re
from pathlib import Path

from openai import OpenAI

from promptward import Client

prompts, openai = Client(), OpenAI()


def words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


def retrieve(question):
    pages = [path.read_text().strip() for path in sorted(Path("handbook").glob("*.md"))]
    return sorted(pages, key=lambda page: -len(words(page) & words(question)))[:2]


def answer(question):
    pages = retrieve(question)
    request = prompts.get("handbook").render(pages=pages, question=question)
    reply = openai.chat.completions.create(**request.to_openai())
    return {"output": reply.choices[0].message.content, "context": pages}
