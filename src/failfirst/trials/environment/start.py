"""The state that a trial starts from: prepared once for a test, and laid out for each trial."""

import asyncio
import glob
from collections.abc import Mapping
from pathlib import Path

from failfirst.agents import is_rule_file
from failfirst.errors import TrialError
from failfirst.sandbox.backends import Access, Backend
from failfirst.sandbox.box import open_sandbox
from failfirst.sandbox.copies import copy
from failfirst.sandbox.requirements import check_requirement
from failfirst.sandbox.shortages import DISK_FULL
from failfirst.sandbox.tree import Tree, parents
from failfirst.trials.environment.files import write_files
from failfirst.trials.environment.job import EnvironmentFixture

SETUP_TIMEOUT = 1800


async def prepare(fixture: EnvironmentFixture, folder: Path, backend: Backend) -> Tree:
    """Runs `setup`, and returns the work folder as it leaves it."""
    work = folder / "work"
    work.mkdir()
    await asyncio.to_thread(write_files, fixture.files, work)
    if fixture.requires or fixture.setup:
        async with open_sandbox(folder, backend, fixture.access(Access())) as box:
            for requirement in fixture.requires:
                await check_requirement(box, requirement)
            for script in fixture.setup:
                done = await box.run_strictly(script, SETUP_TIMEOUT, is_check=False, keep=2**20)
                if not done.succeeded:
                    raise TrialError("environment", f"setup `{script}` failed: {done.summary}")
            if box.disk_was_full:
                raise TrialError("environment", DISK_FULL)
    template = await asyncio.to_thread(Tree, work)
    for path, entry in list(template.entries.items()):
        if fixture.hides_rule_files and is_rule_file(path) and not entry.kind.endswith("folder"):
            (work / path).unlink()  # setup unpacked it
            del template.entries[path]
    return template


def lay_out(fixture: EnvironmentFixture, template: Tree, rule_files: Mapping[str, str], folder: Path) -> None:
    """Makes a trial's work folder, with the arm's rule files in it."""
    work = folder / "work"
    copy(template.root, work)
    for name, text in rule_files.items():
        # Nothing is written through a link.
        for parent in (work / path for path in parents(name)[1:]):
            if parent.is_symlink() or parent.is_file():
                parent.unlink()
            parent.mkdir(exist_ok=True)
        (work / name).unlink(missing_ok=True)
        (work / name).write_bytes(text.encode())
    # `git add -A` must not put the rules into a history that a check reads.
    ignored = folder / "home/.config/git/ignore"
    ignored.parent.mkdir(parents=True)
    ignored.write_text("".join(f"/{glob.escape(name)}\n" for name in rule_files), "utf-8")
