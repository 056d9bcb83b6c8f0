"""What to say of a DAG run that has no report to show."""

from typing import NamedTuple

from headframe.operators.account import Account
from headframe.operators.pages.database import RunState


class Status(NamedTuple):
    tone: str
    """A class of the style sheet."""
    title: str
    text: str
    advice: str = ""


def status_of(run: RunState, account: Account) -> Status:
    failure = account.failure
    if run.is_active and failure and run.tasks.get(failure["task"]) == "up_for_retry":
        return Status("warning", f"Failed in {failure['task']}, and will be retried", failure["cause"])
    if failure and run.tasks.get(failure["task"]) == "failed":
        title = "Stopped by validation" if failure["stopped"] else f"Failed in {failure['task']}"
        return Status("bad", title, failure["cause"], _advice(failure["task"], account))
    if run.is_active and not (account.version and account.done) and not run.tasks_in("deferred"):
        return Status("note", "Just started", "The run has finished no step yet. This page follows it.")
    if run.is_active:
        return Status("note", "Running", "This page follows the run, and shows its result once there is one.")
    if run.state == "failed":
        tasks = ", ".join(run.tasks_in("failed")) or "The run"
        cause = f"{tasks} was marked failed, timed out, was killed or could not reach the store. Its log says which."
        return Status("bad", "Failed", cause)
    if account.outcome:
        return Status("good", *account.outcome)
    return Status("note", "Ended", "The store holds no account of this run: it had nothing to do, or it is old.")


def steps_of(account: Account) -> list[tuple[str, str]]:
    """Each step and how far it has got."""
    current = next((step for step in account.steps if step not in account.done), None)
    how = dict.fromkeys(account.done, "done")
    if current:
        how[current] = f"iteration {account.iterations + 1}" if account.iterations else "next"
    return [(step, how.get(step, "")) for step in account.steps]


def _advice(task: str, account: Account) -> str:
    if not account.steps or not account.version:
        return "Mend the cause, then trigger a new run."
    return (
        f"Once the data or the cluster is mended, clear {task}: the run reads the source again if it has changed. "
        "A run keeps its settings, so after editing the job file, trigger a new run."
    )
