"""Tells which tests mean something else than in release 0.1, so that their outcomes are not reused."""

import re
from collections.abc import Mapping

from failfirst.sandbox.scripts import Script
from failfirst.sandbox.strict import strict_command
from failfirst.trials.environment.files import File

_MAY_READ_ANY_FILE = re.compile(
    rb"grep\b.* (?:-\w*[rR]|--recursive)|\b(?:rg|ag|ack|find|git|ls|tar|du)\b|[\s/]\*|\.md\b"
    rb"|glob|walk|listdir|iterdir|scandir|readdir"
)


def is_stricter(script: Script, *, is_check: bool) -> bool:
    """Returns whether a step counts that release 0.1 overlooked."""
    has_unchecked_program = re.search(r"\$\(|`|\b(?:if|while|until) ", script.text)
    return bool(has_unchecked_program) or strict_command(script.text, is_check=is_check).text != script.text


def may_read_rules(script: Script, files: Mapping[str, File]) -> bool:
    """Returns whether the check, or a script that it names, may have read the rule files in release 0.1."""
    words = (word.removeprefix("./") for word in re.findall(r"[\w./-]+", script.text))
    named = [files[word].content for word in words if word in files and word.endswith((".sh", ".py"))]
    return any(map(_MAY_READ_ANY_FILE.search, [script.text.encode(), *script.files.values(), *named]))
