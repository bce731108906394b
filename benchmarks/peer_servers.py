"""Starts MLflow and Phoenix, with one worker on SQLite. Both report usage: run them where only loopback exists."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

_START_SECONDS = 240
_QUIET = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def started(command: list[str], port: int, health: str, folder: Path, variables: Mapping[str, str]) -> Iterator[str]:
    """Yields the URL once it answers, and ends the process with its children."""
    url, log, deadline = f"http://127.0.0.1:{port}", folder / f"{port}.log", time.monotonic() + _START_SECONDS
    environment = os.environ | _QUIET | variables
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file, start_new_session=True) as run,
    ):
        try:
            while not _answers(url + health):
                if run.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).is_success
    return False


def mlflow_server(program: Path, folder: Path) -> AbstractContextManager[str]:
    """Its background jobs are off, since their processes would compete with it for the CPU."""
    port, store = free_port(), f"sqlite:///{folder}/mlflow.db"
    command = [str(program.absolute()), "server", "--workers", "1", "--port", str(port), "--backend-store-uri", store]
    return started(command, port, "/health", folder, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def phoenix_server(program: Path, folder: Path) -> AbstractContextManager[str]:
    port = free_port()
    variables = {"HOST": "127.0.0.1", "PORT": port, "GRPC_PORT": free_port(), "WORKING_DIR": folder}
    settings = {f"PHOENIX_{name}": str(value) for name, value in variables.items()}
    return started([str(program.absolute()), "serve"], port, "/healthz", folder, settings)
