"""An MIT KDC and a certificate authority of a test's own."""

import getpass
import importlib.util
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from headframe.infra.cluster.cluster import _free_ports
from tests.hadoop_fixtures import wait_for
from tests.sites.tools import conda, run

PASSWORD = "for-tests"
KRB5_CONF = """
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
TEST = {{
  kdc = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
"""


def find_kerberos(patch):
    """Fetch whatever of the servers and of the `kerberos` extra is not installed."""
    if not shutil.which("krb5kdc"):
        patch.setenv(
            "PATH", os.pathsep.join([os.environ["PATH"], *(f"{conda('krb5')}/{to}" for to in ("bin", "sbin"))])
        )
    if not importlib.util.find_spec("requests_kerberos"):
        # PyPI's gssapi and krb5 need a compiler and Kerberos's headers.
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        packages = conda("requests-kerberos", f"python={version}") / f"lib/python{version}/site-packages"
        patch.setattr(sys, "path", [*sys.path, str(packages)])


@contextmanager
def realm(folder, patch):
    """Its keytab has every key. The system's user holds a ticket, and `admin-ticket` is that of the servers."""
    find_kerberos(patch)
    (folder / "krb5.conf").write_text(KRB5_CONF.format(port=_free_ports(1)[0], folder=folder))
    for name, file in {"KRB5_CONFIG": "krb5.conf", "KRB5_KDC_PROFILE": "krb5.conf", "KRB5CCNAME": "ticket"}.items():
        patch.setenv(name, str(folder / file))
    run("kdb5_util", "create", "-s", "-P", PASSWORD)
    # Without the setuid container executor, the shuffle serves only a user who has the NodeManager's own name.
    for principal in ("hadoop/localhost", "HTTP/localhost", getpass.getuser()):
        run("kadmin.local", "addprinc", "-randkey", principal)
        run("kadmin.local", "ktadd", "-k", folder / "keytab", principal)
    kinit = ["kinit", "-k", "-t", folder / "keytab"]
    with subprocess.Popen(["krb5kdc", "-n"], stderr=subprocess.DEVNULL) as kdc:
        try:
            wait_for(lambda: not subprocess.run([*kinit, getpass.getuser()], capture_output=True).returncode, 20)
            run(*kinit, "-c", folder / "admin-ticket", "hadoop/localhost")
            yield
        finally:
            kdc.terminate()


def make_certificates(folder, java_home):
    """`authority.pem`, and the stores that Hadoop's servers and clients read, as properties by file name."""
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    authority = ["-subj", "/CN=Test authority", "-addext", "keyUsage=critical,keyCertSign"]
    run(*new, *authority, "-keyout", "authority.key", "-out", "authority.pem", cwd=folder)
    server = [
        "-subj",
        "/CN=localhost",
        "-addext",
        "subjectAltName=DNS:localhost",
        "-addext",
        "basicConstraints=CA:FALSE",
    ]
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    run(*new, *server, *signed, "-keyout", "server.key", "-out", "server.pem", cwd=folder)
    export = ["-in", "server.pem", "-inkey", "server.key", "-out", "server.p12", "-passout", f"pass:{PASSWORD}"]
    run("openssl", "pkcs12", "-export", *export, cwd=folder)
    trust = ["-importcert", "-noprompt", "-file", "authority.pem", "-keystore", "trust.jks", "-storepass", PASSWORD]
    run(java_home / "bin/keytool", *trust, cwd=folder)
    return {
        "ssl-server.xml": {
            "ssl.server.keystore.location": folder / "server.p12",
            "ssl.server.keystore.type": "pkcs12",
            **dict.fromkeys(("ssl.server.keystore.password", "ssl.server.keystore.keypassword"), PASSWORD),
        },
        "ssl-client.xml": {
            "ssl.client.truststore.location": folder / "trust.jks",
            "ssl.client.truststore.password": PASSWORD,
        },
    }
