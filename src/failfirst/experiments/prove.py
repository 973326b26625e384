"""One test's way to its verdict: rounds of trials, an audit of the server, and what it all comes to."""

import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from failfirst.errors import FINAL_ERRORS, RunStopped, TrialError
from failfirst.experiments.evidence import Rates
from failfirst.experiments.terms import terms_of
from failfirst.experiments.verdict import decide, is_hopeless, next_round
from failfirst.files import from_root
from failfirst.outcomes import Arm, Outcome
from failfirst.sampling.sampler import Draw
from failfirst.store.results import Cause, RuleRef, Tally, TestResult, Verdict, Window
from failfirst.tasks import together
from failfirst.trials.history.plan import HistoryPlan
from failfirst.trials.plan import TrialPlan
from failfirst.trials.sampler import TrialSampler

STREAM = "prove"
_LONGEST_ROUND = 1000
_NOT_DRAWN: dict[str | None, Cause] = {"missing": "missing", "budget": "budget"}

Ruling = tuple[Verdict, Cause | None, str]


class TestRun:
    """Draws trials of one test until they give a verdict."""

    __test__ = False  # not one of pytest's

    def __init__(
        self, plan: TrialPlan, sampler: TrialSampler, trials: int | None = None, comparisons: int = 1
    ) -> None:
        self.plan, self.sampler, self._trials = plan, sampler, trials
        arms = plan.test.arms
        self.progress = dict.fromkeys(arms, Tally())  # as outcomes arrive
        self.started: float | None = None
        self.finished = False
        self._rates = Rates(*plan.test.file.pass_rate, comparisons=comparisons)
        self._outcomes: dict[Arm, dict[int, Outcome]] = {arm: {} for arm in arms}
        self._closed: dict[Arm, Outcome] = {}  # what showed that an arm can draw no more
        self._fault: TrialError | None = None  # which spoils all trials alike
        self._warnings: list[str] = []
        self._seconds = 0.0

    @property
    def arms(self) -> dict[Arm, list[Outcome]]:
        return {arm: [drawn[number] for number in sorted(drawn)] for arm, drawn in self._outcomes.items()}

    async def run(self) -> None:
        self.started = time.monotonic()
        try:
            await self.draw_rounds()
            await self._audit()
            self._count_wording()
            self.finished = True
        finally:
            self._seconds = time.monotonic() - self.started
            self.plan.release()

    async def draw_rounds(self) -> None:
        while not self._fault and (round := self._next_round()):
            await together(self._draw(arm, count) for arm, count in round.items())

    def result(self, stopped: str = "") -> TestResult:
        """What is known so far. `stopped` is why the run ended early, if that was not an interrupt."""
        plan, test = self.plan, self.plan.test
        verdict, cause, error = self.ruling() if self.finished else _cut_short(stopped)
        result = TestResult(
            name=test.name,
            path=from_root(test.path, test.root),
            root=str(test.root),
            description=test.file.description or "",
            model=str(plan.endpoint or ""),
            verdict=verdict,
            cause=cause,
            error=error,
            rules=None
            if test.removes_all
            else [RuleRef(from_root(r.path, test.root), r.line, r.end, r.title) for r in test.removed],
            rule_files={from_root(f.path, test.root): self._stored(f.text) for f in test.rules.files},
            terms=self._stored(terms_of(test.file, plan.grader.judge)),
            pass_rate=test.file.pass_rate,
            arms=self.arms,
            leaks=plan.leaks,
            warnings=[
                *plan.warnings,
                *map(str, plan.leaks),
                *self._warnings,
                *self._caveats(verdict, cause),
            ],
            spend=self.sampler.spend,
            seconds=self._seconds,
        )
        if not isinstance(plan, HistoryPlan):
            return result
        window = plan.window
        digest = self._stored(replace(window, messages=[*window.messages, *plan.inline]))
        return replace(
            result, window=Window(len(window.messages), window.older, digest), repairs=plan.repairs
        )

    def ruling(self) -> Ruling:
        if self._fault and self._fault.kind not in _NOT_DRAWN:
            return "error", "errors", self._fault.message
        tested, control = self._tallies()
        verdict = None if self._fault or is_hopeless(tested) else decide(tested, control, self._rates)
        if verdict and (verdict == "failed" or not (control and is_hopeless(control))):
            leaked = verdict == "vacuous" and self.plan.leaks
            return ("inconclusive", "leak", "") if leaked else (verdict, None, "")
        for outcomes in reversed(self.arms.values()):
            if (tally := Tally.of(outcomes)).errors > tally.valid:
                return "error", "errors", next(o.error for o in reversed(outcomes) if o.error)
        endings = [(o.error_kind, o.error) for o in self._closed.values()]
        for kind, message in [*endings, *([(self._fault.kind, self._fault.message)] if self._fault else [])]:
            nothing = kind == "missing" and not (tested.valid and (control is None or control.valid))
            return "error" if nothing else "inconclusive", _NOT_DRAWN.get(kind, "errors"), message
        return "inconclusive", "trials", ""

    def _tallies(self) -> tuple[Tally, Tally | None]:
        *control, tested = map(Tally.of, self.arms.values())
        return tested, control[0] if control else None

    def _next_round(self) -> dict[Arm, int]:
        most = self._trials or self.plan.test.file.max_trials
        room = {arm: 0 if arm in self._closed else most - len(drawn) for arm, drawn in self._outcomes.items()}
        if self._trials:  # the first goes alone, to fill the prompt cache
            counts = {arm: min(room[arm], _LONGEST_ROUND if self._outcomes[arm] else 1) for arm in room}
        else:
            *control, tested = room
            more = next_round(
                *self._tallies(), self._rates, (room[tested], room[control[0]] if control else 0)
            )
            counts = dict(zip((tested, *control), more, strict=False))
        return {arm: counts[arm] for arm in room if counts[arm]}

    async def _draw(self, arm: Arm, count: int) -> None:
        drawn = self._outcomes[arm]
        numbers = range(len(drawn), len(drawn) + count)

        async def trial(number: int) -> Outcome:
            outcome = await self.plan.trial(self.sampler, arm, Draw(STREAM, number))
            if outcome.error_kind not in _NOT_DRAWN:
                drawn[number] = outcome
                self.progress[arm] += Tally.of([outcome])
            return outcome

        for number, outcome in zip(numbers, await together(map(trial, numbers)), strict=True):
            if outcome.error_kind == "unfaithful":
                self._fault = TrialError("unfaithful", outcome.error)
            elif outcome.error_kind in _NOT_DRAWN:
                self._closed[arm] = outcome
                for later in range(number, numbers.stop):  # trials count in index order, with no gap
                    drawn.pop(later, None)
                break
            # One refusal among answers is no pattern, and a long trial may overflow where its start fits.
            elif outcome.error_kind in FINAL_ERRORS and not outcome.replies and not self.progress[arm].valid:
                self._closed[arm] = outcome

    async def _audit(self) -> None:
        if self._fault or self.ruling()[0] == "error":
            return
        try:
            self._warnings += await self.plan.audit(self.sampler, self.arms)
        except TrialError as error:
            self._fault = error

    def _count_wording(self) -> None:
        test, tested = self.plan.test, self._tallies()[0]
        if len(test.arms) < 2 or not tested.valid:
            return
        keys = self.plan.key("without_rule"), self.plan.key("with_rule")
        fresh = self.sampler.context.options.fresh
        tried = self.sampler.store.count_wording(from_root(test.path, test.root), *keys, afresh=fresh)
        if tried > 1 and self.ruling()[0] == "proven":
            self._warnings.append(
                f"{tried} wordings were tried against the same control, and one may win by luck; "
                "confirm with --fresh"
            )

    def _caveats(self, verdict: Verdict, cause: Cause | None) -> Iterator[str]:
        errors = [o.error for outcomes in self.arms.values() for o in outcomes if o.error]
        if errors and verdict in ("vacuous", "failed"):
            yield f"the verdict leaves out {len(errors)} of the trials, which ended in errors: {errors[-1]}"
        if errors and cause == "trials":
            yield f"{len(errors)} of the trials ended in errors, which count against it: {errors[-1]}"
        if self.sampler.redrawn and verdict in ("proven", "passed"):
            yield (
                f"{self.sampler.redrawn} of the stored samples had ended in errors and were drawn again, "
                "which hides errors that lean to one arm; confirm with --fresh"
            )
        fewest = min(map(len, self.arms.values()))
        if self._trials and fewest < self._trials and not cause:
            yield f"one arm has {fewest} of the {self._trials} trials that were asked for"

    def _stored(self, document: object) -> str:
        """Its digest. A full disk must not cost the verdict, and storing the run will report it."""
        with suppress(RunStopped):
            return self.sampler.store.add_document(document)
        return ""


def _cut_short(stopped: str) -> Ruling:
    return ("error", "stopped", stopped) if stopped else ("inconclusive", "interrupted", "")
