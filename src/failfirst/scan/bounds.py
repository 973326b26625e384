"""Tells work in the project from work in another repository, such as a scratch one."""

import re
from collections.abc import Sequence

from failfirst.actions.action import Action, is_absolute, is_computed, join_path
from failfirst.checks.steps import Step

_NESTED_WORKTREE = re.compile(r"/(?:\.worktrees|\.claude/worktrees)/.*")
_WORKTREES_BESIDE = re.compile(r"[-_.]+worktrees/.*")  # as `shop.worktrees/fix` lies beside `shop`
_FLAGS_WITH_VALUES = ("-b", "-B", "--reason")  # of `git worktree add`
_TEMPORARY = ("/tmp/", "/private/tmp/", "/var/folders/")


class ProjectBounds:
    """The folders in which the project's rules hold, as seen from one chat."""

    def __init__(self, chat_folder: str | None, project_folders: Sequence[str]) -> None:
        # The checkout that a worktree lies in is the same repository.
        own = [_NESTED_WORKTREE.sub("", chat_folder)] if chat_folder else []
        self._prefixes = tuple(f"{join_path('/', each).rstrip('/')}/" for each in (*own, *project_folders))
        self._knows_chat_folder = bool(chat_folder)
        self._start = join_path("/", chat_folder or project_folders[0])

    def new_worktree(self, step: Step) -> str | None:
        """Returns the worktree that the step adds to the project. Git forgets one that is removed."""
        action = step.action
        if not (action and action.kind == "run" and "worktree" in action.text and action.commands):
            return None
        command = action.commands[-1]
        words = [each.word for each in command.operands if each.follows not in _FLAGS_WITH_VALUES]
        match [command.program, *words]:
            case ["git", "worktree", "add", path, *_] if not is_computed(path) and not self.is_elsewhere(
                step
            ):
                return join_path(join_path(self._start, action.folder), path)
        return None

    def is_elsewhere(self, step: Step) -> bool:
        """Returns whether the step changed a file outside the project, or was done in a folder outside."""
        if step.action:
            return self._is_done_outside(step.action)
        actions = [action for action in step.call.actions if action.changes]
        return bool(actions) and all(map(self._is_done_outside, actions))

    def _is_done_outside(self, action: Action) -> bool:
        return self._is_outside(action.path if action.kind == "edit" else action.folder)

    def _is_outside(self, path: str) -> bool:
        """Returns whether the path lies outside the project.

        It is relative if it lies in the chat's folder.
        """
        if is_computed(path[:1]):  # after `cd "$(mktemp -d)"`, nobody can tell that it was the project
            return True
        if not is_absolute(path) or f"{path}/".startswith(self._prefixes):
            return False
        if f"{_WORKTREES_BESIDE.sub('', path)}/" in self._prefixes:
            return False
        return self._knows_chat_folder or f"{path}/".startswith(_TEMPORARY)
