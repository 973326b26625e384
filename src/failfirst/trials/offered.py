"""Whether a test's assertions can come out either way, given the tools that the model is offered."""

import re
from collections.abc import Sequence

from failfirst.agents.codex.scripts import inner_calls
from failfirst.conversation.messages import Message, Tool
from failfirst.errors import InputError
from failfirst.suggestions import suggestion
from failfirst.suite.test import Test


def assertion_warnings(
    test: Test, tools: Sequence[Tool] | None, history: Sequence[Message] = ()
) -> list[str]:
    """`tools` is None where an agent brings its own. Raises InputError if the result is foregone."""
    assertions = test.file.assertions
    warnings = []
    if assertions.only_negative:
        warnings.append(
            "all assertions are negative, so stalling passes; also assert what the agent should do"
        )
    if tools is None:
        return warnings
    names = _names(tools, history)

    def refusal(key: str, number: int, name: str) -> InputError:
        fix = suggestion(name, sorted(names)) if names else "no tool is"
        return InputError(
            f"{test.yaml.place('assertions', key, number)}: the tool `{name}` is not offered to the model; "
            f"{fix.rstrip('?')}{'?' if fix.endswith('?') else '.'} `tools` in failfirst.yaml sets them"
        )

    for key in ("tools_called", "tool_order"):
        for number, pattern in enumerate(getattr(assertions, key)):
            if pattern.name not in names:
                raise refusal(key, number, pattern.name)
    absent = [pattern.name for pattern in assertions.tools_not_called if pattern.name not in names]
    if assertions.kinds == {"tools_not_called"} and len(absent) == len(assertions.tools_not_called):
        raise refusal("tools_not_called", 0, absent[0])
    warnings += [f"`{name}` is not offered to the model, so forbidding it checks nothing" for name in absent]
    warnings += [
        f"`{answer.name}` is not offered to the model, so its entry in `tool_results` is never used"
        for answer in test.file.tool_results
        if answer.name not in names
    ]
    return warnings + _unknown_arguments(test, tools)


def _names(tools: Sequence[Tool], history: Sequence[Message]) -> set[str]:
    """A tool that runs scripts offers further tools, which its description declares."""
    names = {tool.name for tool in tools}
    for tool in tools:
        if tool.name == "exec":
            names.update(re.findall(r"(?:tools\.|### `?|\{ )(\w+)(?=[(`\n])", tool.description))
            names.update(inner.name for m in history for call in m.calls for inner in inner_calls(call))
    return names


def _unknown_arguments(test: Test, tools: Sequence[Tool]) -> list[str]:
    known = {tool.name: tool.input_schema.get("properties") for tool in tools}
    assertions = test.file.assertions
    return [
        f"`{pattern.name}` has no argument `{name}`, so it never matches; {suggestion(name, arguments)}"
        for pattern in (*assertions.tools_called, *assertions.tools_not_called, *assertions.tool_order)
        if isinstance(arguments := known.get(pattern.name), dict) and arguments
        for name in pattern.args
        if name not in arguments
    ]
