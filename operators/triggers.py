"""What runs in Airflow's triggerer: waiting for a YARN application, and watching a store for a new champion."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, TypeVar

from airflow.triggers.base import BaseEventTrigger, BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from headframe.operators.target import Target
from headframe.schemas.errors import HeadframeError

APPLICATION_POLL_SECONDS = 2
YARN_PATIENCE_SECONDS = 600
CHAMPION_POLL_SECONDS = 15

Result = TypeVar("Result")


class ApplicationTrigger(BaseTrigger):
    """Fires when the application has ended, and kills it if its task stops waiting."""

    def __init__(self, yarn: list[Any], application: str, tag: str, task: list[str]) -> None:
        super().__init__()
        self.yarn, self.application, self.tag, self.task_key = yarn, application, tag, task

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"yarn": self.yarn, "application": self.application, "tag": self.tag, "task": self.task_key}
        return f"{__name__}.{type(self).__name__}", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        self.log.info("Waiting for %s", self.application)
        try:
            ending = await self._ending()
        except asyncio.CancelledError:
            # A triggerer that shuts down cancels its triggers too, and may no longer answer.
            await asyncio.wait([asyncio.ensure_future(_in_thread(self._kill_unless_awaited))], timeout=10)
            raise
        yield TriggerEvent(ending)

    async def _ending(self) -> dict[str, str | None]:
        yarn, answered = await _in_thread(self._open), time.monotonic()
        while True:
            try:
                report = await _in_thread(lambda: yarn.application(self.application))
                if report["state"] in ("FINISHED", "FAILED", "KILLED"):
                    return {"url": yarn.page(self.application), "error": None}
                answered = time.monotonic()
            except HeadframeError as error:
                if time.monotonic() - answered > YARN_PATIENCE_SECONDS:
                    return {"url": yarn.page(self.application), "error": str(error)}
            await asyncio.sleep(APPLICATION_POLL_SECONDS)

    def _open(self) -> Any:
        from headframe.infra.hadoop.settings import Endpoint
        from headframe.infra.hadoop.yarn import Yarn

        return Yarn(Endpoint(*self.yarn))

    def _kill_unless_awaited(self) -> None:
        from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

        dag_id, run_id, task_id = self.task_key
        states = RuntimeTaskInstance.get_task_states(dag_id, task_ids=[task_id], run_ids=[run_id])
        if states.get(run_id, {}).get(task_id) != "deferred":
            self._open().kill(self.tag)


class ChampionTrigger(BaseEventTrigger):
    """Fires for a champion that no task has announced, such as one chosen with the `headframe` command."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self.target = target

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"target": self.target}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        before = fired = None
        while True:
            try:
                news = await _in_thread(self._unannounced)
                # Seen twice, since a task that changes the champion needs a moment to announce it.
                if news and news == before and news != fired:
                    yield TriggerEvent(fired := news)
                    await _in_thread(partial(self._announce, news))
                    fired = None  # Remembered only where the store cannot be written.
                before = news
            except (HeadframeError, OSError) as error:
                self.log.warning("Could not watch the champion: %s", error)
            await asyncio.sleep(CHAMPION_POLL_SECONDS)

    def _home(self) -> Any:
        target = Target.from_json(self.target)
        assert target
        return target.home()

    def _unannounced(self) -> dict[str, str] | None:
        from headframe.operators.account import announced
        from headframe.registry import Registry

        champion = Registry(home := self._home()).champion()
        is_news = champion and champion.name != announced(home)
        return {"version": champion.name, "path": champion.folder.uri} if champion and is_news else None

    def _announce(self, news: dict[str, str]) -> None:
        from headframe.operators.account import announce

        announce(self._home(), news["version"])


async def _in_thread(function: Callable[[], Result]) -> Result:
    """asgiref's threads can call back into the triggerer, as reading a connection does. asyncio's cannot."""
    return await sync_to_async(function, thread_sensitive=False)()
