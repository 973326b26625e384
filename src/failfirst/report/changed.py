"""What `run --changed` says about the tests that it picked."""

from failfirst.experiments.changed import ChangedTests
from failfirst.report.documents import Document
from failfirst.report.text import counted, one_line


def changed_line(changed: ChangedTests) -> str:
    picked = counted(len(changed.tests), "test") if changed.tests else "No test"
    line = f"{picked} changed since {one_line(changed.since)}."
    if not changed.sharing:
        return line
    verb = "shares" if changed.sharing == 1 else "share"
    others = f"{counted(changed.sharing, 'other')} {verb} a changed rules file"
    return f"{line} {others}; leave out --changed to run all."


def changed_json(changed: ChangedTests) -> Document:
    return {"since": changed.since, "tests": len(changed.tests), "others_sharing_rules": changed.sharing}
