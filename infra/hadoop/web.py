"""What calls to the NameNode and to the ResourceManager share."""

from urllib.parse import urlsplit

import requests

from headframe.infra.hadoop.settings import LOOPBACK, Endpoint
from headframe.schemas.errors import HeadframeError


class ClusterError(HeadframeError):
    """A fault of the cluster that may pass, so a task that meets it is worth another attempt."""


def open_session(endpoint: Endpoint, token: str | None = None) -> requests.Session:
    session = requests.Session()
    # Through a proxy, 127.0.0.1 would mean the proxy's machine.
    session.trust_env = urlsplit(endpoint.urls[0]).hostname not in LOOPBACK
    if token:
        session.params = {"delegation": token}
    elif endpoint.kerberos:
        try:
            from requests_kerberos import OPTIONAL, HTTPKerberosAuth
        except ImportError:
            raise HeadframeError("This cluster uses Kerberos. Install Headframe with its `kerberos` extra.") from None
        session.auth = HTTPKerberosAuth(mutual_authentication=OPTIONAL)
    else:
        session.params = {"user.name": endpoint.user}
    return session


def refused_login(service: str) -> HeadframeError:
    return HeadframeError(
        f"{service} refused the login. If the cluster uses Kerberos, run `kinit` and set HEADFRAME_KERBEROS=true."
    )
