"""The job file's `hadoop`: what a job asks of the cluster."""

from headframe.schemas.section import Section


class Resources(Section):
    queue: str | None = None
    """The YARN queue."""
