"""The job file's `hadoop`: what a job asks of the cluster."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from headframe.schemas.section import Section

_NAME = re.compile(r"\w[\w.-]*")
_SECRET = re.compile(r"(password|passwd|secret|token|credentials?|(secret|access|account|api|private)[._-]?key)$", re.I)


def _checked(properties: Any) -> Any:
    if not isinstance(properties, dict):
        return properties
    for name, value in properties.items():
        if not _NAME.fullmatch(str(name)) or not isinstance(value, str | int | float):
            raise ValueError(f"{name!r} needs a name such as mapreduce.task.timeout, and one plain value")
        if _SECRET.search(str(name)):
            raise ValueError(
                f"{name} looks like a secret, and a job's configuration is open to the cluster's other users. "
                "Keep it in a Hadoop credential provider, and set hadoop.security.credential.provider.path"
            )
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in properties.items()}


HadoopProperties = Annotated[dict[str, str], BeforeValidator(_checked)]


class Resources(Section):
    queue: str | None = None
    """The YARN queue."""
    memory_mb: int = Field(2048, ge=512)
    """The memory of a task's container, which Python shares with a small JVM."""
    uber: bool = True
    """Let a job that gains nothing from more containers run inside its application master."""
    driver_mb: int = Field(256, ge=0)
    """The driver stages and checks up to this much data itself, which is quicker than starting a job."""
    properties: HadoopProperties = {}
    """Hadoop properties for every job of the run."""
