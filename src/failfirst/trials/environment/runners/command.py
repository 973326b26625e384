"""Any shell command as the agent."""

from contextlib import nullcontext
from pathlib import Path

from failfirst.models.client import Client
from failfirst.sandbox.backends import Access
from failfirst.sandbox.box import Sandbox
from failfirst.store.outcomes import Broken, Reply, TrialError
from failfirst.trials.environment.job import EnvironmentJob
from failfirst.trials.environment.rule_files import findable

_NOT_RUN = (126, 127)  # how a shell says that it could not start a program


class Command:
    def __init__(self, job: EnvironmentJob, client: Client | None) -> None:
        self._job = job
        self.rule_files = findable(job.rules)
        self.replies: list[Reply] = []

    def access(self, folder: Path) -> nullcontext[Access]:
        return nullcontext(Access())

    async def run(self, box: Sandbox) -> Broken | None:
        job = self._job
        assert job.command
        done = await box.run(
            job.command, job.timeout, stdin=job.task, variables={"FAILFIRST_TASK": job.task}, keep=8192
        )
        if done.code is None:
            return out_of_time(job)
        # Any other exit code is the agent's own opinion of its work, which is no evidence.
        if done.code in _NOT_RUN or done.missing_program:
            raise TrialError("environment", f"`{job.command}` could not run: {done.summary}")
        return None


def out_of_time(job: EnvironmentJob) -> Broken:
    return Broken("The agent finishes in time", f"an end within {job.timeout:g} s", "it was still working")
