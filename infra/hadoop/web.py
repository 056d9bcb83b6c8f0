"""What calls to the NameNode and to the ResourceManager share."""

import re

import requests

from headframe.infra.hadoop.settings import Endpoint
from headframe.schemas.errors import HeadframeError, TransientError


class ClusterError(TransientError):
    """A fault of the cluster that may pass, so a task that meets it is worth another attempt."""


def open_session(endpoint: Endpoint, token: str | None = None) -> requests.Session:
    session = requests.Session()
    # `http_proxy` is the way out to the internet, and .netrc is not meant for Hadoop either.
    session.trust_env = False
    session.verify = endpoint.ca_bundle or True
    if endpoint.http_proxy:
        session.proxies = dict.fromkeys(("http", "https"), endpoint.http_proxy)
    # A site may ask every caller for this header, and not only browsers.
    session.headers["X-XSRF-HEADER"] = "headframe"
    if endpoint.kerberos and not token:
        try:
            from requests_kerberos import OPTIONAL, HTTPKerberosAuth
        except ImportError:
            raise HeadframeError("This cluster uses Kerberos. Install Headframe with its `kerberos` extra.") from None
        # One for each request, since it holds the state of an exchange and threads share the session.
        session.auth = lambda request: HTTPKerberosAuth(mutual_authentication=OPTIONAL)(request)
    return session


def login(endpoint: Endpoint, token: str | None = None) -> dict[str, str]:
    """The parameters that say who is calling."""
    if token:
        return {"delegation": token}
    given = {"user.name": None if endpoint.kerberos else endpoint.user, "doas": endpoint.proxy_user}
    return {name: value for name, value in given.items() if value}


def refused_login(service: str) -> HeadframeError:
    return HeadframeError(
        f"{service} refused the login. If the cluster uses Kerberos, run `kinit` and set HEADFRAME_KERBEROS=true."
    )


def untrusted(service: str, error: Exception) -> HeadframeError | None:
    """None unless the error is a certificate's. Its own text holds the URL, and so any token."""
    if not (reason := re.search(r"certificate verify failed: (.*?)\.? \(_ssl", str(error))):
        return None
    return HeadframeError(
        f"The certificate of {service} is not trusted: {reason[1]}. Set HEADFRAME_CA_BUNDLE to a PEM file of the "
        "cluster's authority, as `keytool -list -rfc` prints from its trust store, and use the certificate's host name."
    )
