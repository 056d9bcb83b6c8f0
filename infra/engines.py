"""From an engine's name to the engine."""

from headframe.infra.local_engine import LocalEngine
from headframe.infra.location import Location
from headframe.infra.mapreduce import Engine
from headframe.schemas.errors import HeadframeError
from headframe.schemas.resources import Resources


def open_engine(name: str, store: Location, resources: Resources) -> Engine:
    if name == "local":
        return LocalEngine()
    if name == "hadoop":
        # Imported here, so that a local run loads no HTTP client.
        from headframe.infra.hadoop.engine import HadoopEngine

        return HadoopEngine(store, resources)
    raise HeadframeError(f"Unknown engine {name!r}. Choose local or hadoop.")
