import pytest

from headframe.infra.hadoop.plan import Plan, default_properties, plan_job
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
    assert plan_job(tasks, 5, capacity, Resources(uber=uber), {}) == plan


@pytest.mark.parametrize(("largest", "plan"), [("6000", Plan(4, 1, 2, uber=True)), ("3072", Plan(1, 1, 1, uber=False))])
def test_a_master_is_no_larger_than_the_site_allows(largest, plan):
    site = {"yarn.scheduler.maximum-allocation-mb": largest}
    assert plan_job(4, 1, Capacity(1, 4, 64_000), Resources(), site) == plan


def test_the_sites_java_options_stay_but_for_the_heap():
    site = {"mapred.child.java.opts": "-Xms4g -Xmx4g -XX:+UseG1GC -Dtrust=/a"}
    options = default_properties(Plan(1, 1, 1, False), Resources(), 60, site)["mapreduce.map.java.opts"].split()
    assert options[:3] == ["-XX:+UseG1GC", "-Dtrust=/a", "-Xmx256m"]
    assert [option for option in options if option.endswith("GC")] == ["-XX:+UseG1GC"]
