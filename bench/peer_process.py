"""Run the peers that have no build for Python 3.15 in the environment that PEER_PYTHON names."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest


class PeerProcess:
    """The client of `peer_worker.py`. A request's round trip takes under 0.1 ms, and a workload 10 ms or more."""

    def __init__(self):
        self._process = None

    def prepare_workload(self, name, samples):
        """Return a function that runs the peer once on `samples`. Skips the test if there is no peer environment."""
        interpreter = os.environ.get("PEER_PYTHON", "")
        if not os.path.isfile(interpreter):
            pytest.skip(f"{name} needs Python 3.14; `make bench` creates its environment if python3.14 is installed")
        if self._process is None:
            command = [interpreter, Path(__file__).with_name("peer_worker.py")]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._send_request((name, samples))
        return lambda: self._send_request(None)

    def _send_request(self, request):
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        if not self._process.stdout.readline():
            raise RuntimeError(f"the peer process exited with status {self._process.wait()}")

    def close(self):
        if self._process is not None:
            self._process.communicate()
