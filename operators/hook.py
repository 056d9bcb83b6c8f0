"""From an Airflow connection to a store and its cluster."""

import os
import re
from pathlib import Path
from typing import Any

from airflow.sdk import BaseHook
from pydantic import ValidationError

from headframe.infra.hadoop.settings import ClusterSettings
from headframe.infra.location import Connection, Location
from headframe.infra.storage import locate
from headframe.operators import provider
from headframe.schemas.errors import HeadframeError

WEBHDFS_PORT = 9870


class HeadframeHook(BaseHook):
    """Reads a connection of any type.

    Host, port and schema are the NameNode's web address, and login is the Hadoop user. Extra holds `store`, and any
    field of `ClusterSettings`.
    """

    conn_name_attr = "conn_id"
    default_conn_name = "headframe"
    conn_type = "headframe"
    hook_name = "Headframe"

    def __init__(self, conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.conn_id = conn_id

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        """Airflow 3.1 asks the hook for its form. Later releases read it from the provider."""
        from wtforms import StringField

        return {key: StringField(label, description=text) for key, (label, text) in provider.FIELDS.items()}

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {"hidden_fields": provider.HIDDEN, "relabeling": provider.LABELS, "placeholders": provider.EXAMPLES}

    def get_conn(self) -> tuple[ClusterSettings, str | None]:
        """The cluster's settings, and the store if the connection names one."""
        connection = self.get_connection(self.conn_id)
        # The form saves the fields that were left empty too.
        fields = {key: value for key, value in connection.extra_dejson.items() if value not in (None, "")}
        store = fields.pop("store", None)
        if connection.login:
            fields.setdefault("user", connection.login)
        if host := connection.host:
            address = host.rstrip("/") if "://" in host else f"{connection.schema or 'http'}://{host}"
            port = connection.port or WEBHDFS_PORT
            fields.setdefault("webhdfs", address if re.search(r":\d+$", address) else f"{address}:{port}")
        try:
            return ClusterSettings(**fields), store
        except ValidationError as error:
            # Without pydantic's echo of the value, which may be a secret.
            fault = error.errors()[0]
            place = ".".join(map(str, ("extra", *fault["loc"])))
            reason = fault["msg"].removeprefix("Value error, ")
            raise HeadframeError(f"The connection {self.conn_id!r}, {place}: {reason}") from None


def reach(store: str | Path | None, conn_id: str | None) -> Location:
    """The store, with the settings of a connection if there is one."""
    if not conn_id:
        # A worker's current folder is no place to rely on.
        home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"))
        return locate(store or os.environ.get("HEADFRAME_STORE") or home / "headframe-store")
    settings, own_store = HeadframeHook(conn_id).get_conn()
    if not (store := store or own_store):
        raise HeadframeError(
            f'The connection {conn_id!r} names no store. Add {{"store": "hdfs://HOST:PORT/PATH"}} to its extra.'
        )
    return locate(store, Connection(settings))
