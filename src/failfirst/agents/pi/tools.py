"""What pi's tools do."""

from failfirst.actions.tools import ToolMapping, edit, look, read, search, shell

TOOLS: dict[str, ToolMapping] = {
    "bash": shell("command"),
    "read": read("path"),
    "grep": search("path", "glob"),
    "write": edit("path", "content"),
    "edit": edit("path", "newText", "oldText"),
    "find": look,
    "ls": look,
}
