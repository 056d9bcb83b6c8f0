"""Who else can log in to this machine. Hadoop without Kerberos would run their commands as whoever started it."""

import os
import pwd
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from headframe.schemas.errors import HeadframeError

TRUST_VARIABLE = "HEADFRAME_TRUST_OTHER_USERS"
NSSWITCH = Path("/etc/nsswitch.conf")
# Lower ids are those of services.
_FIRST_PERSON = 501 if sys.platform == "darwin" else 1000
_NO_LOGIN = ("nologin", "false", "true", "sync")
_DIRECTORY = re.compile(r"^passwd:[^#\n]*\b(ldap|nis|nisplus|winbind|sss|cache_oslogin|oslogin)\b", re.MULTILINE)


def refuse_if_shared() -> None:
    if os.environ.get(TRUST_VARIABLE, "").lower() in ("true", "1", "yes"):
        return
    if others := other_users():
        raise HeadframeError(
            f"Other people can log in to this machine ({', '.join(others[:5])}), and the cluster has no "
            "authentication: they could read its files and run commands as you. If you trust them, pass "
            f"--trust-other-users to `headframe cluster start`, or set {TRUST_VARIABLE}=true."
        )


def other_users() -> list[str]:
    active = {process.info["uids"].real for process in psutil.process_iter(["uids"]) if process.info["uids"]}
    found = [
        user.pw_name
        for user in pwd.getpwall()
        if user.pw_uid >= _FIRST_PERSON
        and user.pw_uid != os.getuid()
        and Path(user.pw_shell).name not in _NO_LOGIN
        and (user.pw_uid in active or not _is_locked(user))
    ]
    # A directory's accounts are seldom listed. Some distributions name sss whether or not it is in use.
    if NSSWITCH.exists() and (directory := _DIRECTORY.search(NSSWITCH.read_text())):
        is_unused = directory[1] == "sss" and not Path("/var/lib/sss/pipes/nss").exists()
        found += [] if is_unused else [f"accounts from {directory[1]}"]
    return found


def _is_locked(user: pwd.struct_passwd) -> bool:
    """Known to have no password and no SSH key, which as a rule only root can tell."""
    with suppress(OSError, subprocess.SubprocessError, IndexError):
        if sys.platform == "linux" and not (Path(user.pw_dir) / ".ssh").exists():
            command = ["/usr/bin/passwd", "--status", user.pw_name]
            status = subprocess.run(command, capture_output=True, text=True, timeout=10)
            return status.stdout.split()[1] in ("L", "LK")
    return False
