import os
import pwd

import pytest

from headframe.cli import main
from headframe.infra.cluster import other_users

UNUSED_ID = 54_321


def account(name, number, shell="/bin/bash"):
    return pwd.struct_passwd((name, "x", number, number, "", f"/no/such/{name}", shell))


@pytest.fixture
def accounts(monkeypatch, tmp_path):
    listed = [
        account("me", os.getuid()),
        account("postgres", 105),
        account("nobody", 65_534, "/usr/sbin/nologin"),
    ]
    monkeypatch.setattr(pwd, "getpwall", lambda: listed)
    monkeypatch.setattr(other_users, "NSSWITCH", tmp_path / "nsswitch.conf")
    monkeypatch.delenv(other_users.TRUST_VARIABLE, raising=False)
    monkeypatch.setenv("HEADFRAME_CLUSTER_DIR", str(tmp_path / "cluster"))
    # So that a start which is not refused stops at its next step.
    monkeypatch.setenv("JAVA_HOME", "/no/such")
    return listed


def start(capsys, *options):
    assert main(["cluster", "start", *options]) == 1
    return capsys.readouterr().err


def test_services_are_not_people(accounts, capsys):
    assert "needs Java" in start(capsys)


def test_another_person_must_be_trusted(accounts, capsys, monkeypatch, tmp_path):
    accounts.append(account("eve", UNUSED_ID))
    assert "Other people can log in to this machine (eve)" in start(capsys)
    assert not (tmp_path / "cluster").exists()
    assert "needs Java" in start(capsys, "--trust-other-users")
    monkeypatch.setenv(other_users.TRUST_VARIABLE, "true")
    assert "needs Java" in start(capsys)


def test_a_directory_counts_though_it_lists_nobody(accounts, capsys):
    other_users.NSSWITCH.write_text("# passwd: nis\npasswd: files ldap\n")
    assert "(accounts from ldap)" in start(capsys)
