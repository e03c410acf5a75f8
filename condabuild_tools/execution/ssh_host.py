"""Run on a host over SSH before Dask starts there: keeps the run's key, and describes the host."""

import json
import os
import sys
import tempfile

from condabuild_tools.execution.connection import load_dask
from condabuild_tools.execution.local import default_capacity


def main() -> None:
    load_dask()
    # By standard input, to a file that only this user reads: a command line is for all to see.
    with tempfile.NamedTemporaryFile("w", prefix="recipes-", suffix=".pem", delete=False) as file:
        file.write(sys.stdin.read())
    address = os.environ["SSH_CONNECTION"].split()[2]
    print(json.dumps({"pem": file.name, "address": address, "slots": default_capacity()}))


if __name__ == "__main__":
    main()
