"""Which work a rule is for: a nested file's is its folder, and that of a file with `paths` is those files."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from failfirst.actions.action import Action, join_path
from failfirst.agents import AGENTS
from failfirst.agents.loading.discovery import is_known_rule_file
from failfirst.agents.loading.scoping import listed_under, matches
from failfirst.agents.loading.workspace import find_workspace, real_path
from failfirst.rules.file import RuleFile
from failfirst.rules.ruleset import RuleSet
from failfirst.suite.rule_sources import loaded_at_start

if TYPE_CHECKING:
    from failfirst.checks.steps import Call, Step

_GLOB_KEYS = ("paths", "globs", "applyTo")  # of Claude Code, Cursor and Copilot
_WORKTREE = re.compile(r"/(?:\.worktrees|\.claude/worktrees)/[^/]+")


class Reach(NamedTuple):
    """The folder and the files that a rule is for.

    Paths are from the project's root, which is written "/".
    """

    folder: str = "/"
    globs: tuple[str, ...] = ()  # from that folder

    def __str__(self) -> str:
        return ", ".join(posixpath.join(self.folder, glob).lstrip("/") for glob in self.globs or [""])

    def has_file(self, path: str) -> bool:
        inner = path.removeprefix(self.folder).lstrip("/")
        return _is_in(path, self.folder) and (not self.globs or matches(self.globs, inner))

    def has_folder(self, path: str) -> bool:
        return not self.globs and _is_in(path, self.folder)


def reaches_of(rules: RuleSet, *, is_configured: bool) -> dict[Path, Reach]:
    """Returns the reach of each file's rules. `is_configured` says that the settings name the files."""
    reaches = {file.path: _reach_of(file, real_path(rules.root)) for file in rules.files}
    nested = {path for path, reach in reaches.items() if reach.folder != "/"}
    # A folder is merely where a file is kept if the project has no other rules, or imports it at the root.
    is_only_folder = is_configured and len({reach.folder for reach in reaches.values()}) == 1
    agents = [agent for agent in AGENTS.values() if agent.rule_loader] if nested else []
    at_root = {path for agent in agents for path in loaded_at_start(agent, rules)}
    for path in nested:
        if is_only_folder or real_path(path) in at_root:
            reaches[path] = reaches[path]._replace(folder="/")
    return reaches


def _reach_of(file: RuleFile, root: Path) -> Reach:
    if not is_known_rule_file(file.path):  # an import, or a prompt that the settings name
        return Reach()
    parts = file.path.parent.relative_to(root).parts if file.path.is_relative_to(root) else ()
    folders = () if file.path.name == "SKILL.md" else takewhile(lambda part: part[0] != ".", parts)
    globs = tuple(glob for key in _GLOB_KEYS for glob in listed_under(file.text, key))
    is_always = listed_under(file.text, "alwaysApply") == ["true"] or {"**", "**/*"} & set(globs)
    return Reach("/" + "/".join(folders), () if is_always else globs)


class Whereabouts:
    """Follows which of the limited rules a chat has come to. A copy goes on independently."""

    def __init__(self, reaches: Mapping[int, Reach], folder: str | None, projects: Sequence[str]) -> None:
        """`reaches` are by the checks' numbers. `projects` are the root, and then its worktrees."""
        self._reaches, self._projects = reaches, sorted(projects, key=len, reverse=True)
        self._start = self._from_root(folder or projects[0])
        if reaches and not self._start:  # the chat was had in another checkout
            workspace = find_workspace(Path(projects[0]), folder)
            self._start = self._from_root(str(workspace.folder)) or "/"
        self.unreached = frozenset(n for n, reach in reaches.items() if not reach.has_folder(self._start))

    def add_worktree(self, folder: str) -> None:
        self._projects = [folder, *self._projects]

    def follow(self, call: "Call") -> None:
        for action in call.actions if self.unreached else ():
            self.unreached -= {n for n in self.unreached if self._is_inside(action, self._reaches[n])}

    def unconcerned(self, step: "Step") -> frozenset[int]:
        """Returns the checks whose rules are not for this step."""
        if not self._reaches:
            return self.unreached
        actions = [step.action] if step.action else step.call.actions
        return self.unreached.union(
            check
            for check, reach in self._reaches.items()
            if actions and all(self._is_outside(action, reach) for action in actions)
        )

    def beyond(self, check: int, steps: "list[Step]") -> "list[Step]":
        """Returns the steps that this check's rule is not for."""
        return [step for step in steps if check in self.unconcerned(step)] if check in self._reaches else []

    def _is_inside(self, action: Action, reach: Reach) -> bool:
        if action.kind in ("read", "edit"):
            return reach.has_file(self._located(action.path))
        return reach.has_folder(self._located(action.folder))

    def _is_outside(self, action: Action, reach: Reach) -> bool:
        """Returns whether the action lies outside the rule's folder or files.

        A command in a folder above the rule's, such as a commit, may well be about its files.
        """
        if action.kind in ("read", "edit"):
            return not self._is_inside(action, reach)
        folder = self._located(action.folder)
        return not (folder and (_is_in(folder, reach.folder) or _is_in(reach.folder, folder)))

    def _located(self, path: str) -> str:
        return self._from_root(path) if path.startswith(("/", "~")) else join_path(self._start, path)

    def _from_root(self, path: str) -> str:
        """Returns an absolute path as it is from the project's root, or "" if it lies outside."""
        top = next((each for each in self._projects if _is_in(path, each)), None)
        return "" if top is None else _WORKTREE.sub("", path.removeprefix(top)) or "/"


def _is_in(path: str, folder: str) -> bool:
    return bool(path) and f"{path}/".startswith(f"{folder.rstrip('/')}/")
