"""Runs the function that the command line names, and prints the library's figures however it ends."""

import json
import os
import sys
import traceback

MIB = 1 << 20


def run(functions, figures):
    result, status = None, 0
    try:
        result = functions[sys.argv[1].replace("-", "_")]()
    except Exception:
        traceback.print_exc()
        status = 1
    print(json.dumps(figures() | {"result": result}), flush=True)
    # The trace then ends as the figures stand, before the interpreter frees what is left.
    os._exit(status)
