"""Runs a user's program. There is no shell, so a prompt stays one argument whatever it holds."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from promptward import limits
from promptward_evals.scripts.script import ScriptBroke
from promptward_evals.scripts.workers import kill_group, stop

_COLOURS = re.compile(r"\x1b(?:[@-Z\\-_]|\[[0-?]*[ -/]*[@-~])")
_ERROR_CHARACTERS = 500
_POLL_SECONDS = 0.05


async def run_program(command: Sequence[str], folder: Path, environment: Mapping[str, str], given: bytes = b"") -> str:
    """What it prints, stripped. Raises ScriptBroke if it fails, or prints only to stderr."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise ScriptBroke(f"cannot be started: {getattr(error, 'strerror', error)}") from error
    assert process.stdin and process.stdout and process.stderr
    process.stdin.write(given)
    process.stdin.close()
    reading = [asyncio.ensure_future(_text_of(stream)) for stream in (process.stdout, process.stderr)]
    try:
        while process.returncode is None and not all(each.done() for each in reading):
            done, _ = await asyncio.wait(reading, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_EXCEPTION)
            await asyncio.gather(*done)
        if process.returncode is not None:
            # What it left running would hold the pipes open.
            kill_group(process)
        output, errors = await asyncio.gather(*reading)
        code = await process.wait()
    finally:
        for each in reading:
            each.cancel()
        await stop(process)
    if code or (errors and not output):
        ending = f"exited with code {code}" if code else "printed only to stderr"
        # Cut between words: half of a secret would no longer be recognised.
        last = errors[-_ERROR_CHARACTERS:].partition(" ")[2] if len(errors) > _ERROR_CHARACTERS else errors
        raise ScriptBroke(f"{ending}: {last}".removesuffix(": "))
    return output


async def _text_of(stream: asyncio.StreamReader) -> str:
    data = bytearray()
    while chunk := await stream.read(2**16):
        data += chunk
        if len(data) > limits.REPLY_BYTES:
            raise ScriptBroke(f"printed more than the limit of {limits.REPLY_BYTES // 2**20} MB")
    return _COLOURS.sub("", data.decode(errors="replace")).strip()
