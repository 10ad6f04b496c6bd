import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]


@pytest.fixture(scope="session", autouse=True)
def remit_binary(tmp_path_factory):
    """The server of this checkout, unless REMIT_BINARY names another."""
    if "REMIT_BINARY" not in os.environ:
        binary = tmp_path_factory.mktemp("bin") / "remit"
        subprocess.run(["go", "build", "-o", binary, "./cmd/remit"], cwd=REPOSITORY, check=True)
        os.environ["REMIT_BINARY"] = str(binary)
    return os.environ["REMIT_BINARY"]
