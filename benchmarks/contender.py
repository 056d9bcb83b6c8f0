"""The process in which `Bench.call` runs a contender: MODULE FUNCTION ARGUMENTS_AS_JSON."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    answer = getattr(importlib.import_module(module), function)(*json.loads(arguments))
    print(f"\n{json.dumps(answer, default=float)}")
