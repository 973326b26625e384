"""A real Dask scheduler and worker processes, on loopback only and with no dashboard."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.environments import eventually

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def kill(process):
    process.kill()
    process.wait()


def _worker_names(client):
    return {worker["name"] for worker in client.scheduler_info(n_workers=-1)["workers"].values()}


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
            kill(process)

    @property
    def address(self):
        assert eventually(lambda: self._contact.exists() and self._contact.read_text().endswith("}"))
        return json.loads(self._contact.read_text())["address"]

    def add_worker(self, threads=2):
        """Starts a worker. Its name is also in its variable WORKER, which can serve as its API key."""
        name = f"worker-number-{len(self._processes)}"
        worker = self._start("worker", "--no-nanny", "--nthreads", str(threads), "--name", name, WORKER=name)
        worker.name = name
        self.workers.append(worker)

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def wait(self):
        """Waits until the scheduler lists the workers that run, and none that has died."""
        running = {worker.name for worker in self.workers if worker.poll() is None}
        with self.client() as client:
            assert eventually(lambda: _worker_names(client) == running)

    def resize(self, count):
        """Starts or kills workers until so many run."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > count:
            kill(self.workers.pop())
        while len(self.workers) < count:
            self.add_worker()
        self.wait()

    def _start(self, role, *flags, **variables):
        home = self._folder / str(len(self._processes))
        home.mkdir(parents=True)
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *flags]
        variables |= {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), **self._variables}
        with (home / "log").open("wb") as log:
            process = subprocess.Popen(
                [*command, "--scheduler-file", self._contact],
                cwd=home,
                env=variables,
                stdout=log,
                stderr=log,
            )
        process.home = home
        self._processes.append(process)
        return process
