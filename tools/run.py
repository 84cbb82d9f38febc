"""Runs a command in the project's environment, on a machine that has only Python and git.

This is `uv run`. Where uv is missing, it is first installed in `.uv`, inside the clone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def find_uv() -> str:
    folder = ROOT / ".uv"
    if found := shutil.which("uv") or shutil.which("uv", path=folder / "bin"):
        return found
    print(f"Installing uv in {folder}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-q", "uv"], check=True)
    return str(folder / "bin" / "uv")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("Usage: python3 tools/run.py COMMAND [ARGUMENT]...")
    try:
        uv = find_uv()
    except subprocess.CalledProcessError:
        sys.exit("uv could not be installed; see above. On Debian or Ubuntu, install python3-venv.")
    os.execv(uv, [uv, "run", "--locked", "--project", str(ROOT), *sys.argv[1:]])
