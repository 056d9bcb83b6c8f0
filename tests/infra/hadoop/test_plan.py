import pytest

from headframe.infra.hadoop.plan import Plan, plan_job
from headframe.infra.hadoop.yarn import Capacity
from headframe.schemas.resources import Resources

LAPTOP, RACK = Capacity(1, 4, 8192), Capacity(10, 100, 500_000)


@pytest.mark.parametrize(
    ("tasks", "capacity", "uber", "plan"),
    [
        (1, RACK, True, Plan(1, 1, 1, uber=True)),
        (8, LAPTOP, True, Plan(8, 1, 3, uber=True)),
        (8, LAPTOP, False, Plan(2, 5, 1, uber=False)),
        (8, RACK, True, Plan(1, 5, 1, uber=False)),
        (250, RACK, True, Plan(3, 5, 1, uber=False)),
        (1000, LAPTOP, True, Plan(32, 5, 1, uber=False)),
    ],
)
def test_tasks_spread_over_the_cores_and_share_containers_beyond_that(tasks, capacity, uber, plan):
    assert plan_job(tasks, 5, capacity, Resources(uber=uber)) == plan
