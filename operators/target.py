"""Which job, in which store, a task works on."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from headframe.infra.location import Location

TRAINING, SCORING, CHAMPION = "headframe:train", "headframe:score", "headframe:champion"
"""The tags of a job's DAGs."""


@dataclass(frozen=True)
class Target:
    name: str
    store: str | None = None
    conn_id: str | None = None
    prefix: str = ""
    """Goes before the job's DAG ids and asset names."""

    @classmethod
    def of(cls, name: str, store: str | Path | None, conn_id: str | None, prefix: str = "") -> Self:
        return cls(name, str(store) if store else None, conn_id, prefix)

    @property
    def dag_id(self) -> str:
        """The training DAG's id. The other two add `.score` and `.champion`."""
        return self.prefix + self.name

    def home(self) -> "Location":
        """The job's folder in the store."""
        from headframe.operators.hook import reach
        from headframe.store import job_home

        return job_home(self.name, reach(self.store, self.conn_id))

    def to_json(self) -> str:
        """For the API server and the triggerer, which read no DAG file and may lack its environment."""
        store = self.store or (None if self.conn_id else os.environ.get("HEADFRAME_STORE"))
        return json.dumps({"headframe": asdict(self) | {"store": store}})

    @classmethod
    def from_json(cls, text: str | None) -> Self | None:
        """None for text that is not ours."""
        return cls(**json.loads(text)["headframe"]) if text and text.startswith('{"headframe": {') else None
