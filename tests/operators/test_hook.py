import json
import os
import subprocess
import sys

PRINT_ADDRESSES = """
from headframe.operators.hook import HeadframeHook

print(*(HeadframeHook(f"c{number}").get_conn()[0].webhdfs for number in range(3)))
"""


def test_a_host_may_be_a_whole_address(tmp_path):
    connections = [{"host": "nn"}, {"host": "nn", "schema": "https", "port": 9871}, {"host": "http://nn:14000/"}]
    variables = {f"AIRFLOW_CONN_C{number}": json.dumps(each) for number, each in enumerate(connections)}
    environment = {**os.environ, **variables, "AIRFLOW_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", PRINT_ADDRESSES], env=environment, text=True)
    assert printed.splitlines()[-1] == "http://nn:9870 https://nn:9871 http://nn:14000"
