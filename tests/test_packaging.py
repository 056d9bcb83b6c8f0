"""Headframe installed outside its checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pyarrow.csv
import pytest

from examples import poker
from tests.support import ROOT

UV = shutil.which("uv", path=os.pathsep.join([f"{sys.prefix}/bin", os.environ["PATH"]]))


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_it_adds_one_name_and_runs_a_job(tmp_path, origin):
    # A copy, so that the build sees uncommitted work and leaves nothing in the checkout.
    clone = tmp_path / "clone"
    shutil.copytree(
        ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "data", "*-store")
    )
    if origin == "wheel":
        call(UV, "build", "--wheel", cwd=clone)
        [requirement] = (clone / "dist").glob("*.whl")
        names = {name.partition("/")[0] for name in zipfile.ZipFile(requirement).namelist()}
        assert names == {"headframe", "headframe-0.3.0.dist-info"}
    else:
        call("git", "init", cwd=clone)
        call("git", "add", ".", cwd=clone)
        call("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=clone)
        requirement = f"git+{clone.as_uri()}"
    call(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    call(UV, "pip", "install", "--python", "env", "--constraints", "clone/constraints.txt", requirement, cwd=tmp_path)
    shutil.rmtree(clone)

    pyarrow.csv.write_csv(poker.deal(300, best=poker.PAIR), tmp_path / "hands.csv")
    (tmp_path / "job.yaml").write_text(
        "name: poker\nalgorithm: chi\nsource: {path: hands.csv, target: hand}\nparams: {select: false}\n"
        "promote: {mode: always}\n"
    )
    result = json.loads(call("env/bin/headframe", "run", "job.yaml", "--json", cwd=tmp_path))
    assert result["promoted"]
    assert result["metrics"]["rules"] > 100
    script = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
    folders = ["headframe", "core", "dags", "operators", "mr_tasks", "infra", "schemas", "tests", "examples"]
    assert call("env/bin/python", "-c", script, *folders, cwd=tmp_path).split() == ["headframe"]
