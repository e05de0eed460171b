import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pbfm.sim2real.bundle import Bundle
from pbfm.sim2real.runtime import Runtime

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def bundle():
    """A small untrained policy, exported once in format version 1."""
    return Bundle(HERE / "bundle_v1")


@pytest.fixture
def runtime(bundle):
    return Runtime(bundle)


@pytest.fixture
def copied(bundle, tmp_path):
    return shutil.copytree(bundle.folder, tmp_path / "bundle")


@pytest.fixture(scope="session")
def isolated_run():
    """Runs a module of this folder in a new network namespace with only loopback, and gives the JSON it prints."""
    pytest.importorskip("cyclonedds")
    from pbfm.sim2real.sim.rehearsal import isolated

    if not shutil.which("unshare") or subprocess.run(isolated(["true"]), capture_output=True).returncode:
        pytest.skip("DDS tests need a network namespace, and `unshare -rn` with `ip` cannot make one here")

    def run(module, *arguments):
        command = isolated([sys.executable, "-m", f"tests.sim2real.{module}", *map(str, arguments)])
        done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
