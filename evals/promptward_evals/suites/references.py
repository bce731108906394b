"""Loads what `file://` refers to in a test's vars and assertions."""

import re
from pathlib import Path
from typing import Any
lazy from base64 import b64encode

from promptward.content.prompt import Message
from promptward.errors import InvalidField, InvalidInput, under
from promptward.files import YAML_SUFFIXES
from promptward.files.reading import read_bytes, read_document, read_text
from promptward_evals.acting.workspace import is_inside, stored_form
from promptward_evals.graders.assertions import assertion_script, scoring_script, transform_script
from promptward_evals.graders.expectation import compact_json
from promptward_evals.graders.json_values import parsed
from promptward_evals.scripts.script import FILE, names_a_script
from promptward_evals.suites.code import HeldCode
from promptward_evals.suites.formats import AssertionFormat

_IMAGES = {".jpg": "jpeg", ".svg": "svg+xml"} | {
    f".{kind}": kind for kind in ("png", "jpeg", "gif", "webp", "bmp", "tiff", "avif", "heic")
}
# Each message is rendered apart, so a value that was dumped to make it a JSON string need only be in one.
_DUMPED = re.compile(r"""(?<="content")\s*:\s*\{\{\s*([\w.]+)\s*\|\s*(?:dump|tojson)\s*\}\}""")
_NOT_READ = (".pdf", ".mp3", ".wav", ".m4a", ".ogg", ".flac", ".mp4", ".webm", ".mov")


class FromFile(str):
    """Text that a file supplied, which promptfoo does not treat as a template."""


def is_reference(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), str) for key in ("role", "content"))


class References:
    def __init__(self, folder: Path) -> None:
        self.folder, self.code = folder, HeldCode(folder)
        self._vars: dict[str, str] = {}

    def var(self, value: Any) -> Any:
        """Text is stripped, YAML becomes JSON text, and an image a data URL."""
        if not is_reference(value):
            return value
        if names_a_script(value):
            raise InvalidField("a script cannot supply a var in a suite. Save source code that is data as .txt.")
        if value not in self._vars:
            loaded = self.load(value, parsed=(".yaml", ".yml"))
            self._vars[value] = str(loaded) if isinstance(loaded, str) else compact_json(loaded)
        return self._vars[value]

    def load(self, reference: str, parsed: tuple[str, ...] = YAML_SUFFIXES, *, strip: bool = True) -> Any:
        path = self.folder / reference.removeprefix(FILE)
        if (suffix := path.suffix.lower()) in _NOT_READ:
            raise InvalidField(f"{suffix} files are not supported. Text, JSON, YAML and images are.")
        try:
            if suffix in _IMAGES:
                return f"data:image/{_IMAGES[suffix]};base64,{b64encode(read_bytes(path)).decode()}"
            if suffix in parsed:
                return read_document(path).value
            return FromFile(read_text(path).strip() if strip else read_text(path))
        except InvalidInput as error:
            raise InvalidField(str(error)) from error

    def transform(self, source: str) -> str:
        script = transform_script(source)
        with under("transform"):
            return self.code.hold(script)

    def scoring_function(self, source: str) -> str:
        with under("assertScoringFunction"):
            if not names_a_script(source):
                raise InvalidField("should be file:// and a Python or JavaScript file")
            return self.code.hold(scoring_script(source))

    def rubric_prompt(self, written: Any) -> list[Message]:
        """From text, from messages or their JSON, or from a file of either."""
        with under("rubricPrompt"):
            if names_a_script(written):
                raise InvalidField("a script is not supported here. Write the prompt as a template.")
            prompt = self.load(written) if is_reference(written) else written
            is_json = isinstance(prompt, str) and re.match(r'\s*\[\s*\{\s*"', prompt)
            if is_json and isinstance(prompt := parsed(_DUMPED.sub(r': "{{ \1 }}"', prompt)), Exception):
                raise InvalidField(f"is not valid JSON: {prompt}. Put each tag inside a string.")
            listed = prompt if isinstance(prompt, list) else [prompt]
            messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in listed]
            if not messages or not all(map(_is_message, messages)):
                raise InvalidField("should be text, or a list of messages with a role and text content")
            return [{"role": each["role"], "content": str(each["content"])} for each in messages]

    def workspace_files(self, written: dict[str, str]) -> dict[str, Any]:
        files = {}
        for name, content in written.items():
            with under("files", name):
                if not is_inside(name):
                    raise InvalidField("should be a path inside the workspace, like notes/todo.txt")
                try:
                    path = self.folder / content.removeprefix(FILE)
                    files[Path(name).as_posix()] = stored_form(read_bytes(path)) if is_reference(content) else content
                except InvalidInput as error:
                    raise InvalidField(str(error)) from error
        return files

    def assertions(self, written: list[AssertionFormat] | None) -> list[dict[str, Any]]:
        assertions = []
        for index, each in enumerate(written or ()):
            try:
                assertions.append(self._assertion(each))
            except InvalidField as error:
                raise error.under("assert", index) from error
        return assertions

    def _assertion(self, written: AssertionFormat) -> dict[str, Any]:
        assertion = {key: value for key, value in vars(written).items() if value is not None}
        assertion["type"] = written.type.strip().lower()
        if is_reference(value := written.value) or (isinstance(value, list) and any(map(is_reference, value))):
            with under("value"):
                assertion["value"] = self._value(value)
        if written.transform is not None:
            assertion["transform"] = self.transform(written.transform)
        if written.normal_form is not None:
            assertion["normalizeUnicode"] = assertion.pop("normal_form")
        if written.rubric_prompt is not None:
            assertion["rubricPrompt"] = self.rubric_prompt(assertion.pop("rubric_prompt"))
        if written.context_transform is not None:
            assertion["contextTransform"] = self.transform(assertion.pop("context_transform"))
        if written.file is not None:
            assertion["file"] = written.file.strip().removeprefix("./")
        if written.members is not None:
            assertion["assert"] = self.assertions(assertion.pop("members"))
        return assertion

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.load(item) if is_reference(item) else item for item in value]
        return self.code.hold(assertion_script(value)) if names_a_script(value) else self.load(value)
