"""--dry-run: what a run would cost, given the samples that it would reuse. No call is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from failfirst.conversation.replies import Usage
from failfirst.experiments.prove import Rigour, TestRun
from failfirst.judge.grading import grading_question
from failfirst.models.prices import cost
from failfirst.models.request import Endpoint, Request
from failfirst.outcomes import Arm
from failfirst.sampling.budget import expected_usage
from failfirst.sampling.options import Options
from failfirst.store.results import Spend, Tally
from failfirst.suite.test import Test
from failfirst.trials.context import RunContext, open_context
from failfirst.trials.plan import TrialPlan, load_plans

_USUAL_STEPS = 8  # of an agent in an environment


@dataclass(frozen=True)
class Estimate:
    """At uncached prices, so a prompt cache makes the run cheaper."""

    name: str
    model: str
    likely: Spend  # if each arm is clear
    most: Spend  # if every trial and every call of a trial is used
    reused: int
    warnings: list[str]


async def estimate(tests: Sequence[Test], options: Options, trials: int | None, full: bool) -> list[Estimate]:
    plans = load_plans(tests, full=full)
    async with open_context(
        replace(options, fresh=False, offline=True, export=False, scheduler=None)
    ) as context:
        return [await _estimate(plan, context, options, trials) for plan in plans]


async def _estimate(plan: TrialPlan, context: RunContext, options: Options, trials: int | None) -> Estimate:
    file = plan.test.file
    test_run = TestRun(plan, context.sampler(plan.test, read_exported=options.offline), Rigour(trials=trials))
    if not options.fresh:
        await test_run.draw_rounds()
    settled = not options.fresh and not trials and test_run.ruling()[1] in (None, "leak")
    longest = file.environment.max_steps if file.environment else file.max_calls if file.sets_max_calls else 1
    usual = min(longest, _USUAL_STEPS if file.environment else 2)
    likely = most = Spend()
    for arm, outcomes in () if options.offline else test_run.arms.items():
        tally = Tally.of(outcomes)
        # An error that the model caused is stored, and counts. Any other is drawn again.
        redrawn = sum(outcome.error_kind not in (None, "reply") for outcome in outcomes)
        kept = Tally(tally.valid, tally.unknown - redrawn)
        room = (trials or test_run.max_trials) - kept.drawn
        needed = room if trials else min(room, test_run.schedule.rates.passes_needed(kept))
        if settled:
            needed, room = redrawn, room if redrawn else 0
        likely += _trials(plan, arm, needed, usual)
        most += _trials(plan, arm, room, longest)
    warnings = [*plan.warnings, *map(str, plan.leaks)]
    if file.environment and most.model_calls:
        warnings.append(
            "an agent's context grows as it works, so its tokens will be well above this estimate"
        )
    return Estimate(
        plan.test.name, str(plan.endpoint or ""), likely, most, test_run.sampler.spend.reused, warnings
    )


def _trials(plan: TrialPlan, arm: Arm, count: int, calls: int) -> Spend:
    spend = _calls(plan.endpoint, plan.request(arm), count * calls)
    for statement in plan.grader.assertions.graded:
        spend += _calls(plan.grader.judge, grading_question(statement, "", []).request(), count)
    return spend


def _calls(endpoint: Endpoint | None, request: Request, count: int) -> Spend:
    if not endpoint or not count:
        return Spend()
    one = expected_usage(endpoint, request)
    dollars = cost(endpoint, one)
    usage = Usage(one.input_tokens * count, one.output_tokens * count)
    return Spend(count, usage, None if dollars is None else dollars * count)
