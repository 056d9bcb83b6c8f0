"""Inputs and outputs for OpenLineage. Only Airflow's provider of it asks for them."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit


def lineage(inputs: Iterable[str], outputs: Iterable[str]) -> Any:
    from airflow.providers.openlineage.extractors import OperatorLineage

    return OperatorLineage(inputs=list(map(_dataset, inputs)), outputs=list(map(_dataset, outputs)))


def _dataset(uri: str) -> Any:
    """Named by OpenLineage's conventions. A pattern stands for the folder that holds its files."""
    from openlineage.client.event_v2 import Dataset

    uri = re.sub(r"/[^/]*[*?\[{].*", "", uri)
    if "://" not in uri:
        return Dataset(namespace="file", name=uri)
    parts = urlsplit(uri)
    scheme = "s3" if parts.scheme == "s3a" else parts.scheme
    name = parts.path.strip("/") if scheme in ("s3", "gs", "abfs", "abfss") else parts.path
    return Dataset(namespace=f"{scheme}://{parts.netloc}", name=name or "/")
