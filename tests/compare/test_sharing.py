import pytest

from headframe import HeadframeError
from headframe.compare.sharing import run_together
from headframe.infra.local_engine import LocalEngine
from headframe.infra.storage import locate
from tests.compare.jobs import Multiples


class Counting(LocalEngine):
    def __init__(self):
        super().__init__()
        self.tasks = []

    def run(self, job, config, tasks, *rest):
        self.tasks.append(len(tasks))
        return super().run(job, config, tasks, *rest)


def asking(*jobs):
    def work(engine):
        try:
            return [engine.run(Multiples, factor, range(12), None, reducers).pairs for factor, reducers in jobs]
        except HeadframeError as error:
            return str(error)

    return work


def test_each_gets_what_it_would_alone_and_equal_jobs_run_once(tmp_path):
    works, engine = [asking((2, 1), (3, 0)), asking((2, 1)), asking((5, 0), (7, 1), (9, 1))], Counting()
    together = run_together(works, engine, locate(tmp_path))
    assert engine.tasks == [24, 24, 12]
    assert together[1] == [[(0, 60), (1, 72)]] == together[0][:1]
    assert together[2][0] == [(task % 2, 5 * task) for task in range(12)]


def test_a_failing_job_fails_its_own_trial_alone(tmp_path):
    found = run_together([asking((0, 1)), asking((1, 1))], LocalEngine(), locate(tmp_path))
    assert found == ["No multiples of 0.", [[(0, 30), (1, 36)]]]


def test_an_interrupt_ends_every_trial(tmp_path):
    class Interrupted(LocalEngine):
        def run(self, *_):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_together([asking((1, 1)), asking((2, 1))], Interrupted(), locate(tmp_path))
