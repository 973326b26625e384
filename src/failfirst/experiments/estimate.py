"""--dry-run: what a run would cost, given the samples that it would reuse. No call is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from failfirst.checks.judge import question
from failfirst.experiments.evidence import Rates
from failfirst.experiments.prove import Proof
from failfirst.models.prices import cost
from failfirst.models.request import Endpoint, Request
from failfirst.store.outcomes import Usage
from failfirst.store.results import Spend, Tally
from failfirst.suite.case import Arm, Case
from failfirst.trials.budget import expected_usage
from failfirst.trials.lab import Lab, open_lab
from failfirst.trials.options import Options
from failfirst.trials.sampler import Sampler
from failfirst.trials.subject import Subject, load_subjects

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


async def estimate(cases: Sequence[Case], options: Options, trials: int | None, full: bool) -> list[Estimate]:
    subjects = load_subjects(cases, full=full)
    async with open_lab(replace(options, fresh=False, offline=True, export=False, scheduler=None)) as lab:
        return [await _estimate(subject, lab, options, trials) for subject in subjects]


async def _estimate(subject: Subject, lab: Lab, options: Options, trials: int | None) -> Estimate:
    test = subject.case.file
    proof = Proof(subject, Sampler(lab, subject.case, read_exported=options.offline), trials)
    if not options.fresh:
        await proof.draw_rounds()
    settled = not options.fresh and not trials and proof.ruling()[1] in (None, "leak")
    longest = test.environment.max_steps if test.environment else test.max_calls
    usual = min(longest, _USUAL_STEPS if test.environment else 2)
    likely = most = Spend()
    for arm, outcomes in () if options.offline else proof.arms.items():
        tally = Tally.of(outcomes)
        room = (trials or test.max_trials) - tally.valid
        needed = room if trials else min(room, Rates(*test.pass_rate).passes_needed(Tally(tally.valid)))
        if settled:  # but errors are drawn again, and that may unsettle it
            needed, room = tally.errors, room if tally.errors else 0
        likely += _trials(subject, arm, needed, usual)
        most += _trials(subject, arm, room, longest)
    warnings = [*subject.warnings, *map(str, subject.leaks)]
    if test.environment and most.model_calls:
        warnings.append(
            "an agent's context grows as it works, so its tokens will be well above this estimate"
        )
    return Estimate(
        subject.case.name, str(subject.endpoint or ""), likely, most, proof.sampler.spend.reused, warnings
    )


def _trials(subject: Subject, arm: Arm, count: int, calls: int) -> Spend:
    spend = _calls(subject.endpoint, subject.request(arm), count * calls)
    for statement in subject.grader.assertions.graded:
        spend += _calls(subject.grader.judge, question(statement, "", []), count)
    return spend


def _calls(endpoint: Endpoint | None, request: Request, count: int) -> Spend:
    if not endpoint or not count:
        return Spend()
    one = expected_usage(endpoint, request)
    dollars = cost(endpoint, one)
    usage = Usage(one.input_tokens * count, one.output_tokens * count)
    return Spend(count, usage, None if dollars is None else dollars * count)
