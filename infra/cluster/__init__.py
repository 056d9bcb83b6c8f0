"""Real HDFS and YARN on this machine."""

from headframe.infra.cluster.cluster import Cluster

__all__ = ["Cluster"]
