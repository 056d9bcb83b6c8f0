"""Headframe on the oldest Airflow, Python and libraries that it supports."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, require


def oldest_headframe():
    """The `headframe` command of an environment that is kept in build/."""
    python, uv, folder = shutil.which("python3.11"), Path(sys.executable).with_name("uv"), ROOT / "build" / "oldest"
    require(python and subprocess.run([python, "--version"], capture_output=True).returncode == 0, "no python3.11")
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / "oldest.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", python, folder], check=True)
        pins = ["--constraints", ROOT / "tests" / "oldest-constraints.txt"]
        # That Airflow draws a connection's form with WTForms, which its FAB provider brings.
        wanted = ["--editable", ROOT, "wtforms"]
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *pins, *wanted], check=True)
    return folder / "bin" / "headframe"
