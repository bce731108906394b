"""Installs promptward without extras, and weighs its environment beside MLflow's.

python -m benchmarks.installed_size MLFLOW_ENVIRONMENT
"""

import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]


def megabytes(folder: Path) -> float:
    """With the bytecode that pip writes, and pip itself."""
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file() and not each.is_symlink()) / 2**20


def main() -> None:
    with TemporaryDirectory() as folder:
        # Linked, as in the peer's. Copies of the interpreter would add 110 MB.
        venv.create(folder, with_pip=True, symlinks=True)
        subprocess.run([f"{folder}/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", ROOT], check=True)
        own, peer = megabytes(Path(folder)), megabytes(Path(sys.argv[1]))
    print(f"promptward {own:.0f} MB, MLflow {peer:.0f} MB: {own / peer:.0%}")


if __name__ == "__main__":
    main()
