"""`headframe cluster` and `headframe doctor`."""

import argparse
import json

from headframe.cli.options import Commands, add_command, add_json, add_store


def add_commands(commands: Commands) -> None:
    summary = "Real HDFS and YARN on this machine, kept in $HEADFRAME_CLUSTER_DIR or ~/.local/state/headframe/cluster."
    group = commands.add_parser("cluster", help="Real HDFS and YARN on this machine.", description=summary)
    actions = group.add_subparsers(required=True, metavar="ACTION")
    parser = add_command(actions, "start", start)
    parser.add_argument("--nodes", type=int, metavar="N", help="how many DataNodes and NodeManagers (default: 1)")
    parser.add_argument(
        "--trust-other-users",
        action="store_true",
        help="start although others can log in to this machine, and could then run commands as you",
    )
    add_json(parser)
    add_json(add_command(actions, "status", status))
    add_command(actions, "stop", stop)

    parser = add_command(commands, "doctor", doctor)
    parser.add_argument("job", nargs="?", metavar="JOB.yaml", help="also check this job's source, output and settings")
    add_store(parser)
    parser.add_argument("--queue", help="the YARN queue for the trial jobs")


def start(options: argparse.Namespace) -> None:
    """Start the cluster, or whatever part of it is down, and print its store."""
    from headframe.infra.cluster import Cluster

    cluster = Cluster()
    cluster.start(options.nodes, options.trust_other_users)
    if options.json:
        print(json.dumps({"store": cluster.store}))
        return
    status(options)
    print(f"\nTry: headframe run JOB.yaml --engine hadoop --store {cluster.store}")


def status(options: argparse.Namespace) -> int:
    """Show the daemons and addresses. Exits with 1 unless every daemon is running."""
    from headframe.infra.cluster import Cluster

    cluster = Cluster()
    pids = {daemon.name: process.pid if (process := daemon.process()) else None for daemon in cluster.daemons()}
    places = {"folder": str(cluster.folder)}
    if any(pids.values()):
        places |= {"store": cluster.store, "webhdfs": cluster.url("webhdfs"), "yarn": cluster.url("yarn")}
    if options.json:
        print(json.dumps({"running": cluster.running(), **places, "daemons": pids}))
    elif any(pids.values()):
        states = {name: f"running, pid {pid}" if pid else "down" for name, pid in pids.items()}
        for name, text in (states | places).items():
            print(f"{name:<17}{text}")
    else:
        print("The cluster is not running. Start it with `headframe cluster start`.")
    return 0 if cluster.running() else 1


def stop(_: argparse.Namespace) -> None:
    """Stop the cluster. Its files are kept for the next start."""
    from headframe.infra.cluster import Cluster

    Cluster().stop()


def doctor(options: argparse.Namespace) -> int:
    """Check the store, its cluster and the tasks' environment, and say what to fix."""
    from headframe.doctor import examine
    from headframe.infra.cluster import Cluster
    from headframe.infra.storage import locate
    from headframe.jobs import load_job
    from headframe.schemas.resources import Resources
    from headframe.store import open_store

    stores, cluster = [open_store(options.store)], Cluster()
    if not options.store and any(daemon.process() for daemon in cluster.daemons()):
        stores.append(locate(cluster.store))
    job = load_job(options.job) if options.job else None
    resources = job.hadoop if job else Resources()
    resources = resources.model_copy(update={"queue": options.queue or resources.queue})
    healthy = True
    for store in dict.fromkeys(stores):
        for finding in examine(store, resources, job):
            print(f"{'ok' if finding.passed else 'FAIL':<6}{finding.check:<8}{finding.detail}", flush=True)
            healthy &= finding.passed
    return 0 if healthy else 1
