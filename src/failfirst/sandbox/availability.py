"""Whether a sandbox can run on this machine."""

from pathlib import Path

from failfirst.errors import TrialError
from failfirst.sandbox.backends import Backend
from failfirst.sandbox.box import open_sandbox
from failfirst.sandbox.scratch import scratch_folder
from failfirst.sandbox.scripts import Script

_RESTRICTED = (
    "This system seems to restrict user namespaces, as Docker and Ubuntu's AppArmor do by default. "
    "Allow them for bwrap, or pass"
)


async def sandbox_problem(backend: Backend = "bwrap") -> str | None:
    """Tries a real sandbox. Returns None if it works, and otherwise the cause and what to do."""
    async with scratch_folder() as folder:
        cause = await _trouble(folder, backend)
    if cause is None or backend == "none":
        return cause
    restricted = any(sign in cause for sign in ("namespace", "not permitted", "uid map"))
    return (
        f"bubblewrap cannot run: {cause.rstrip('.')}. {_RESTRICTED if restricted else 'Pass'} "
        "`--sandbox none` to run agents on this machine itself, with nothing to contain them"
    )


async def _trouble(folder: Path, backend: Backend) -> str | None:
    try:
        async with open_sandbox(folder, backend) as box:
            done = await box.run(Script("true"), 30)
    except (TrialError, OSError) as error:
        return str(error).removeprefix("the sandbox failed: ")
    return None if done.code == 0 else f"environments need bash, which gave {done.summary}"
