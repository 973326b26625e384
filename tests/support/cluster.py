"""A real Dask scheduler and worker processes, on loopback only and with no dashboard."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.environments import eventually

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """Each process has a home, a working directory and a temporary folder of its own under `folder`."""

    def __init__(self, folder, **variables):
        self._folder, self._variables, self._processes = Path(folder), variables, []
        self._contact = self._folder / "scheduler.json"
        self.workers = []

    def __enter__(self):
        self.scheduler = self._start("scheduler", "--port", "0")
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    @property
    def address(self):
        assert eventually(lambda: self._contact.exists() and self._contact.read_text().endswith("}"))
        return json.loads(self._contact.read_text())["address"]

    def add_worker(self, threads=2):
        self.workers.append(self._start("worker", "--no-nanny", "--nthreads", str(threads)))

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def wait(self):
        """Until the workers that still run have joined."""
        with self.client() as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=60)

    def _start(self, role, *flags):
        home = self._folder / str(len(self._processes))
        home.mkdir(parents=True)
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *flags]
        with (home / "log").open("wb") as log:
            process = subprocess.Popen(
                [*command, "--scheduler-file", self._contact],
                cwd=home,
                env={"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), **self._variables},
                stdout=log,
                stderr=log,
            )
        process.home = home
        self._processes.append(process)
        return process
