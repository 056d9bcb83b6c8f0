"""Within a container's limits."""

import os
import subprocess
import sys

import pytest

from headframe.infra.threads import cpu_limits


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/pods/one", {"pods/one/cpu.max": "max 100000", "pods/cpu.max": "50000 100000"}, [1]),
        (
            "4:cpu,cpuacct:/docker/f00",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            [3],
        ),
        ("4:cpu:/\n3:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cpu_quotas(tmp_path, groups, files, limits):
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        (file := (tmp_path / "sys/fs/cgroup" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
    assert cpu_limits(tmp_path) == limits


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "twice.py").write_text("from headframe.infra.kernel import kernel\ntwice = kernel()(lambda x: 2 * x)")
    # A file in a folder's place stops even root from writing there.
    (tmp_path / "__pycache__").touch()
    variables = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
    command = [sys.executable, "-c", "import twice; print(twice.twice(21))"]
    done = subprocess.run(command, cwd=tmp_path, env=variables | {"HOME": os.devnull}, capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr
