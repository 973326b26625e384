"""The test's assertions, applied to the history's own replies.

Not every reply is an occasion for the rule. Where a test forbids something, only that is a violation;
else it is a reply that calls other tools than the ones asked for, or a closing text that lacks the words.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from failfirst.checks.grader import Grader
from failfirst.checks.replies import calls_in, forbidden, missing, recorded_reply
from failfirst.conversation.messages import Conversation, Message, reply_spans
from failfirst.conversation.replies import Reply
from failfirst.conversation.window import opens_turn
from failfirst.errors import InputError, RunStopped, TrialError
from failfirst.outcomes import BrokenAssertion
from failfirst.sampling.options import Options
from failfirst.sampling.sampler import Draw
from failfirst.store.results import Diagnosis, Mark, Violation
from failfirst.suite.assertions import Assertions
from failfirst.tasks import together
from failfirst.trials.context import open_context
from failfirst.trials.history.plan import HistoryPlan
from failfirst.trials.sampler import TrialSampler

MOST_JUDGED = 200  # replies before the window
_BATCH = 8


@dataclass
class _Act:
    """A recorded reply."""

    messages: Sequence[Message]
    back: int  # of its first message
    asked: str
    reply: Reply
    closing: list[Reply] = field(default_factory=list)  # the report that ends its turn, if that is next
    is_closing: bool = False
    right: bool = False
    broken: list[BrokenAssertion] = field(default_factory=list)


async def diagnose(plan: HistoryPlan, sampler: TrialSampler | None = None) -> Diagnosis:
    """With a sampler, a judge decides the `graded` assertions."""
    whole, warnings = await available_history(plan)
    length, assertions = len(plan.window.messages), plan.grader.assertions
    turns = list(_turns([*whole.messages, *plan.inline], len(whole.messages)))
    _assess(turns, plan.grader, pooled=plan.test.file.max_calls > 1)
    acts = [act for turn in turns for act in turn]
    if sampler and assertions.graded:
        warnings += await _judge([act for act in acts if not act.is_closing], length, plan.grader, sampler)

    inside = [act for act in acts if act.back <= length]
    pocket = any(act.right for act in inside) and not any(act.broken for act in inside)
    violation = next((_violation(act, assertions) for act in reversed(acts) if act.broken), None)
    diagnosis = Diagnosis(
        pocket=None if assertions.kinds == {"graded"} and not sampler else pocket,
        messages=length,
        older=len(whole.messages) - length,
        last_violation=violation,
        marks=[_mark(act) for act in acts],
        leaks=plan.leaks,
        warnings=warnings,
    )
    return replace(diagnosis, spend=sampler.spend) if sampler else diagnosis


async def diagnose_with_judge(plan: HistoryPlan, options: Options) -> Diagnosis:
    async with open_context(options) as context:
        sampler = context.sampler(plan.test)
        diagnosis = await diagnose(plan, sampler)
        sampler.export()
        return diagnosis


async def available_history(plan: HistoryPlan) -> tuple[Conversation, list[str]]:
    """The whole history; or the fixture alone, with the reason."""
    try:
        return await asyncio.to_thread(plan.whole_history), []
    except InputError as error:
        return plan.fixture, [str(error)]


def _turns(messages: Sequence[Message], end: int) -> Iterator[list[_Act]]:
    turn: list[_Act] = []
    asked, position = "", 0
    for span in reply_spans(messages):
        if opener := next(filter(opens_turn, reversed(messages[position : span.start])), None):
            yield turn
            turn, asked = [], opener.text
        own, position = messages[span.start : span.stop], span.stop
        act = _Act(own, max(0, end - span.start), asked, recorded_reply(own))
        if turn and not act.reply.calls and turn[-1].reply.calls:
            act.is_closing, turn[-1].closing = True, [act.reply]
        if act.reply.calls or act.reply.text.strip():
            turn.append(act)
    yield turn


def _assess(turns: list[list[_Act]], grader: Grader, pooled: bool) -> None:
    """`pooled`: a trial has several calls, so any reply of a turn may do what is asked."""
    given = grader.assertions
    calls = Assertions.model_construct(tools_called=given.tools_called, tool_order=given.tool_order)
    words = Assertions.model_construct(
        response_contains=given.response_contains, response_matches=given.response_matches
    )
    wanted, banned = (calls, given.tools_not_called) if calls.kinds else (words, given.response_not_contains)
    wants, needs_no_judge = bool(wanted.kinds), bool(given.kinds - {"graded"})
    for turn in turns:
        lacking_in_turn = missing(wanted, [act.reply for act in turn]) if pooled else []
        for act in turn:
            act.broken = forbidden(given, [act.reply])
            act.right = not wants and needs_no_judge
            if wants and bool(act.reply.calls) == (wanted is calls):
                lacking = lacking_in_turn if pooled else missing(wanted, [act.reply])
                act.right = not lacking
                act.broken += [] if banned else lacking
            with suppress(TrialError):  # a check may well expect a kind of reply that this is not
                if not act.broken and not act.is_closing:
                    act.broken = grader.by_functions([act.reply, *act.closing])


async def _judge(acts: list[_Act], length: int, grader: Grader, sampler: TrialSampler) -> list[str]:
    """All of the window, then backward until a violation is found."""

    async def judge(act: _Act) -> None:
        try:
            act.broken = act.broken or await grader.by_judge(
                [act.reply, *act.closing], act.asked, sampler, Draw("diagnose", 0)
            )
        except TrialError as error:
            raise RunStopped(f"message {act.messages[0].id} could not be judged: {error}") from None
        act.right = act.right or grader.assertions.kinds == {"graded"}

    batch = [act for act in acts if act.back <= length]
    older = [act for act in reversed(acts) if act.back > length]
    await together(map(judge, batch))
    for start in range(0, len(older), _BATCH):
        if any(act.broken for act in batch):
            break
        if start >= MOST_JUDGED:
            return [f"only the last {MOST_JUDGED} replies before the window were judged"]
        await together(map(judge, batch := older[start : start + _BATCH]))
    return []


def _violation(act: _Act, assertions: Assertions) -> Violation:
    """Some stores spread a reply over several messages; this names the one that shows the deed."""
    positions = range(len(act.messages))
    shows = [n for n in positions if forbidden(assertions, [recorded_reply([act.messages[n]])])]
    at = (shows or [n for n in positions if act.messages[n].calls] or [0])[-1]
    return Violation(act.messages[at].id, max(0, act.back - at), act.broken)


def _mark(act: _Act) -> Mark:
    tools = [call.name for call in calls_in([act.reply])]
    return Mark(
        act.messages[0].id, act.back, tools, "wrong" if act.broken else "right" if act.right else "other"
    )
