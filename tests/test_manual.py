"""The manual does what it says."""

import inspect
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import headframe
from tests.operators.session import wait_for
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_python_reference_has_each_functions_own_arguments():
    text = (ROOT / "docs/python.md").read_text()
    assert all(name in text for name in headframe.__all__)
    for name, arguments in re.findall(r"`(\w+)\((name.*?|job.*?)\)`", text):
        listed = [each.partition("=")[0] for each in arguments.split(", ") if each != "*"]
        assert list(inspect.signature(getattr(headframe, name)).parameters)[: len(listed)] == listed


@pytest.mark.long
@pytest.mark.airflow
def test_the_tutorial_runs_as_printed(tmp_path):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())
    *first, serve, query = blocks
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}}

    def run(block):
        done = subprocess.run(["bash", "-ec", block], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    _, _, trained, rules, stopped = map(run, first)
    assert ": promoted." in trained and "rows_lost" in stopped and "The champion stays." in stopped
    assert rules.strip() in (ROOT / "README.md").read_text()

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    up = subprocess.Popen([*serve.split(), "--port", str(port)], **options)
    try:
        wait_for("the scores", lambda: list(tmp_path.glob("headframe-store/churn/scores/*/score_run=*/*.parquet")))
        assert len(re.findall(r"│ +\d+ │ +0\.\d+ │", run(query))) == 5
    finally:
        up.send_signal(signal.SIGTERM)
        up.wait(120)
