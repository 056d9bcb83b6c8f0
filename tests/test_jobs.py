import pytest

from headframe import HeadframeError
from headframe.jobs import load_job

MINIMAL = "name: churn\nalgorithm: chi\nsource: {path: data.csv, target: y}\n"


@pytest.fixture
def job_file(tmp_path):
    def write(text):
        (tmp_path / "job.yaml").write_text(text)
        return tmp_path / "job.yaml"

    return write


def test_defaults_and_paths_relative_to_the_file(job_file, tmp_path):
    job = load_job(job_file(MINIMAL + "params:\n"))
    assert job.source.path == str(tmp_path / "data.csv")
    assert (job.params.fusion, job.evaluate.holdout, job.keep) == ("exact", 0.2, 10)


def test_a_checked_job_loads_again_as_itself(job_file):
    job = load_job(job_file(MINIMAL + "params: {labels: 5}\nevaluate: {test: hdfs:///test.csv}\n"))
    assert load_job(job) == load_job(job.model_dump(mode="json")) == job
    assert job.evaluate.test == "hdfs:///test.csv"


def test_overrides_replace_values_and_the_way_to_evaluate(job_file):
    job = load_job(job_file(MINIMAL + "evaluate: {holdout: 0.3}"), {"params.labels": 5, "evaluate.folds": 3})
    assert (job.params.labels, job.evaluate.folds, job.evaluate.holdout) == (5, 3, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "split: 8", "unknown key 'split'. Did you mean 'splits'?"),
        (MINIMAL + "params: {lables: 3}", "params: unknown key 'lables'. Did you mean 'labels'?"),
        (MINIMAL + "params: {labels: 1}", "params.labels: Input should be greater than or equal to 2, not 1"),
        (MINIMAL + "evaluate: {holdout: 0.2, folds: 5}", "choose one of holdout, folds and test"),
        (MINIMAL + "name: again", "'name' is given twice"),
        (MINIMAL.replace("algorithm", "Algoritm"), "Did you mean 'algorithm'?"),
        (MINIMAL.replace("chi", "Apriory"), "Unknown algorithm 'Apriory'. Did you mean 'apriori'?"),
        (MINIMAL.replace("churn", "../churn"), "'../churn' is not a usable name"),
        ("name: churn\nalgorithm: chi", "source is required"),
        ("name: [", "is not valid YAML"),
        ("a,b\n1,2", "is not a job file"),
    ],
)
def test_faults_name_the_file_and_the_cause(job_file, text, message):
    with pytest.raises(HeadframeError) as raised:
        load_job(job_file(text))
    assert message in str(raised.value)
    assert "job.yaml" in str(raised.value)
