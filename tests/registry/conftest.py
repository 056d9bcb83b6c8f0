import pytest


@pytest.fixture(params=["local", pytest.param("hdfs", marks=[pytest.mark.hadoop, pytest.mark.long])])
def any_store(request, tmp_path):
    return request.getfixturevalue("hadoop_store") if request.param == "hdfs" else str(tmp_path / "store")
