"""`python:` assertions: the user's own functions."""

import ast
import copy
import inspect
import runpy
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from failfirst.checks.replies import calls_in, text_in
from failfirst.conversation.messages import ToolUse
from failfirst.conversation.replies import Reply
from failfirst.errors import InputError, TrialError
from failfirst.outcomes import BrokenAssertion
from failfirst.suite.test import Test


@dataclass(frozen=True)
class AgentReply:
    """What a check is given: all that the agent said and called in one trial."""

    text: str
    calls: list[ToolUse]  # each has `name` and `input`


@dataclass(frozen=True)
class Function:
    name: str
    function: Callable[[AgentReply], Any]
    computes: bool  # it may return True or an expression, so None is no sign that all is well

    def broken(self, replies: Sequence[Reply]) -> BrokenAssertion | None:
        try:
            reply = AgentReply(text_in(replies), copy.deepcopy(calls_in(replies)))
            with redirect_stdout(sys.stderr):  # stdout may be a JSON document
                result = self.function(reply)
        except AssertionError as error:
            return BrokenAssertion(self.name, "no AssertionError", str(error) or "an assertion failed")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit and pytest.fail raise no Exception
            raise TrialError("check", f"{self.name} crashed: {type(error).__name__}: {error}") from None
        if result is False:
            return BrokenAssertion(self.name, "True", "False")
        if result is True or (result is None and not self.computes):
            return None
        raise TrialError("check", f"{self.name} returned {result!r:.60}; return True or False")


def load_function(test: Test, name: str) -> Function:
    place = test.yaml.place("assertions", "python")
    file, _, attribute = name.rpartition(":")
    if not file:
        raise InputError(f"{place}: {name!r} is not FILE:FUNCTION; write it like checks.py:no_force_push")
    path = test.locate(file, "assertions", "python")
    try:
        with _importable(path.parent.absolute()), redirect_stdout(sys.stderr):
            function = runpy.run_path(str(path), run_name="failfirst_check").get(attribute)
    except (Exception, SystemExit) as error:
        raise InputError(f"{place}: {file} does not load: {type(error).__name__}: {error}") from None
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"{place}: {file} has no plain function `{attribute}`; check the name")
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        raise InputError(f"{place}: `{attribute}` must take one argument, the reply") from None
    return Function(name, function, _computes(function))


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Modules of that folder are forgotten afterwards, since another test's may have the same names."""
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            if getattr(sys.modules[name], "__file__", None) == str(folder / f"{name}.py"):
                del sys.modules[name]


def _computes(function: Callable[..., Any]) -> bool:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return True
    return not isinstance(definition, ast.FunctionDef) or any(
        ast.unparse(node) not in ("return", "return None", "return False")
        for node in ast.walk(definition)
        if isinstance(node, ast.Return)
    )
