"""What a call of a known agent's shell or file tool asks for, exactly enough to carry it out."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from failfirst.actions.action import is_computed, join_path
from failfirst.actions.tools import Arguments, text_argument
from failfirst.agents.codex.tools import script_of
from failfirst.conversation.messages import ToolUse
from failfirst.trials.resumed.changes import Change, Replace, Write, patch_changes

_PATHS = ("file_path", "filePath", "path", "absolute_path")
_FOLDERS = ("workdir", "working_directory", "dir_path", "directory", "cwd")
_PATCH_COMMAND = re.compile(r"\s*(?:cd +(\S+) *&& *)?apply_?patch\s.{0,20}?\*\*\* Begin Patch", re.S)
_LINES_AT_ONCE = 2000


@dataclass(frozen=True)
class Run:
    command: str
    folder: str = "."
    seconds: float | None = None  # how long the call lets it take
    in_background: bool = False


@dataclass(frozen=True)
class Read:
    path: str
    first_line: int = 1
    lines: int = _LINES_AT_ONCE


@dataclass(frozen=True)
class Search:
    kind: Literal["grep", "glob"]
    options: dict[str, Any]  # as sandbox/inside/search.py takes them


Operation = Run | Read | Search | list[Change]


def can_run(tool_name: str) -> bool:
    return tool_name in _READERS


def is_shell(tool_name: str) -> bool:
    return _READERS.get(tool_name) is _shell


def is_script(call: ToolUse) -> bool:
    """Returns whether the call is JavaScript for Codex. Other harnesses call their shell `exec`."""
    return call.name == "exec" and script_of(call.input) is not None


def operation_of(call: ToolUse) -> Operation | None:
    """Returns what the call asks for, or None for any other tool. Raises ValueError for wrong arguments."""
    reader = None if is_script(call) else _READERS.get(call.name)
    return reader(call.input) if reader else None


def _text(arguments: Arguments, *names: str) -> str:
    text = text_argument(arguments, *names)
    if text is None:
        raise ValueError(f"the text argument `{names[0]}` is missing")
    if is_computed(text):
        raise ValueError(f"a script computes its `{names[0]}`")
    return text


def _number(arguments: Arguments, *names: str) -> int | None:
    values = (str(arguments.get(name)).removesuffix(".0") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def _path(arguments: Arguments) -> str:
    return join_path(".", _text(arguments, *_PATHS))


def _shell(arguments: Arguments) -> Operation:
    folder, words = text_argument(arguments, *_FOLDERS) or ".", arguments.get("command")
    if isinstance(words, list):
        command, script = shlex.join(map(str, words)), " ".join(map(str, words))
        script = re.sub(r"^\S*sh -l?c ", "", script)
    else:
        command = script = _text(arguments, "command", "cmd")
    if patch := _PATCH_COMMAND.match(script):  # Codex carries this out itself; there is no such program
        return patch_changes(script, join_path(folder, (patch[1] or ".").strip("'\"")))
    limit = _number(arguments, "timeout_ms", "timeout")
    # Claude Code and OpenCode count `timeout` in milliseconds, and pi in seconds.
    seconds = limit / 1000 if limit and limit >= 1000 else limit
    return Run(command, folder, seconds, arguments.get("run_in_background") is True)


def _read(arguments: Arguments) -> Operation:
    first_line, lines = _number(arguments, "offset"), _number(arguments, "limit")
    return Read(_path(arguments), first_line or 1, lines or _LINES_AT_ONCE)


def _write(arguments: Arguments) -> Operation:
    return [Write(_path(arguments), _text(arguments, "content"))]


def _edit(arguments: Arguments) -> Operation:
    listed = arguments.get("edits")
    edits: list[Arguments] = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    return [
        Replace(
            _path(arguments),
            _text(each, "old_string", "oldString", "oldText"),
            _text(each, "new_string", "newString", "newText"),
            any(each.get(name) is True for name in ("replace_all", "replaceAll", "allow_multiple")),
        )
        for each in edits or [arguments]
    ]


def _patch(arguments: Arguments) -> Operation:
    return patch_changes(_text(arguments, "input", "patch", "patchText"))


def _grep(arguments: Arguments) -> Operation:
    context = _number(arguments, "-C", "context") or 0
    options = {
        "mode": text_argument(arguments, "output_mode"),
        "glob": text_argument(arguments, "glob"),
        "type": text_argument(arguments, "type"),
        "ignores_case": bool(arguments.get("-i")),
        "before": _number(arguments, "-B") or context,
        "after": _number(arguments, "-A") or context,
    }
    return Search("grep", _search_options(arguments) | options)


def _glob(arguments: Arguments) -> Operation:
    return Search("glob", _search_options(arguments))


def _search_options(arguments: Arguments) -> dict[str, Any]:
    return {
        "pattern": _text(arguments, "pattern"),
        "path": text_argument(arguments, "path") or ".",
        "most": _number(arguments, "head_limit") or _LINES_AT_ONCE,
    }


_READERS: dict[str, Callable[[dict[str, Any]], Operation]] = {
    **dict.fromkeys(("Bash", "bash", "exec_command", "shell", "shell_command", "local_shell"), _shell),
    **dict.fromkeys(("run_shell_command", "Shell", "run_terminal_cmd", "terminal", "exec"), _shell),
    **dict.fromkeys(("Read", "read", "read_file"), _read),
    **dict.fromkeys(("Write", "write", "write_file"), _write),
    **dict.fromkeys(("Edit", "MultiEdit", "edit", "multiedit", "replace"), _edit),
    **dict.fromkeys(("apply_patch", "patch"), _patch),
    "Grep": _grep,
    "Glob": _glob,
}
