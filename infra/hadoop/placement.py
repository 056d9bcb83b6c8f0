"""Running tasks near their data.

Hadoop runs a map near its input, which here is only a few lines that name tasks. So each container's lines go in a file
of their own, written on a DataNode that holds those tasks' data.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from headframe.infra.hdfs_storage import HdfsLocation
from headframe.infra.mapreduce import Place
from headframe.infra.threads import parallel_map

CALLS_AT_ONCE = 10


class Group(NamedTuple):
    """One container's tasks, by number."""

    datanode: str | None
    tasks: list[int]


def place_of(task: Any) -> Place | None:
    return getattr(task[-1] if type(task) is tuple and task else task, "place", None)


def find_datanodes(places: Sequence[Place | None], root: str) -> list[str | None]:
    """For each place on the file system at `root`, the web address of a DataNode that holds it."""

    def find(place: Place | None) -> str | None:
        if place and isinstance(file := place.file, HdfsLocation) and file.root == root:
            return file.client.datanode_of(file.path, place.offset)
        return None

    return parallel_map(find, places, CALLS_AT_ONCE)


def group_tasks(datanodes: Sequence[str | None], most: int) -> list[Group]:
    """Each node's tasks, in even groups of up to `most`."""
    by_node = defaultdict(list)
    for number, datanode in enumerate(datanodes):
        by_node[datanode].append(number)
    groups = []
    for datanode, numbers in by_node.items():
        count = math.ceil(len(numbers) / most)
        groups += [Group(datanode, numbers[index::count]) for index in range(count)]
    return groups
