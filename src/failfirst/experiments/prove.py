"""One test's way to its verdict: rounds of trials, an audit of the server, and what it all comes to."""

import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from failfirst.errors import RunStopped
from failfirst.experiments.evidence import Rates
from failfirst.experiments.terms import terms_of
from failfirst.experiments.verdict import decide, is_hopeless, next_round
from failfirst.files import from_root
from failfirst.store.outcomes import FINAL_ERRORS, Outcome, TrialError
from failfirst.store.results import Cause, RuleRef, Tally, TestResult, Verdict, Window
from failfirst.suite.case import Arm
from failfirst.trials.history import HistoryTest
from failfirst.trials.lab import together
from failfirst.trials.sampler import Draw, Sampler
from failfirst.trials.subject import Subject

STREAM = "prove"
_LONGEST_ROUND = 1000
_NOT_DRAWN: dict[str | None, Cause] = {"missing": "missing", "budget": "budget"}

Ruling = tuple[Verdict, Cause | None, str]


class Proof:
    def __init__(
        self, subject: Subject, sampler: Sampler, trials: int | None = None, comparisons: int = 1
    ) -> None:
        self.subject, self.sampler, self._trials = subject, sampler, trials
        arms = subject.case.arms
        self.progress = dict.fromkeys(arms, Tally())  # as outcomes arrive
        self.started: float | None = None
        self.finished = False
        self._rates = Rates(*subject.case.file.pass_rate, comparisons=comparisons)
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
            self.subject.release()

    async def draw_rounds(self) -> None:
        while not self._fault and (round := self._next_round()):
            await together(self._draw(arm, count) for arm, count in round.items())

    def result(self, stopped: str = "") -> TestResult:
        """What is known so far. `stopped` is why the run ended early, if that was not an interrupt."""
        subject, case = self.subject, self.subject.case
        verdict, cause, error = self.ruling() if self.finished else _cut_short(stopped)
        result = TestResult(
            name=case.name,
            path=from_root(case.path, case.root),
            root=str(case.root),
            description=case.file.description or "",
            model=str(subject.endpoint or ""),
            verdict=verdict,
            cause=cause,
            error=error,
            rules=None
            if case.removed is None
            else [RuleRef(from_root(r.path, case.root), r.line, r.end, r.title) for r in case.removed],
            rule_files={from_root(f.path, case.root): self._stored(f.text) for f in case.rules},
            terms=self._stored(terms_of(case.file, subject.grader.judge)),
            pass_rate=case.file.pass_rate,
            arms=self.arms,
            leaks=subject.leaks,
            warnings=[
                *subject.warnings,
                *map(str, subject.leaks),
                *self._warnings,
                *self._caveats(verdict, cause),
            ],
            spend=self.sampler.spend,
            seconds=self._seconds,
        )
        if not isinstance(subject, HistoryTest):
            return result
        window = subject.window
        digest = self._stored(replace(window, messages=[*window.messages, *subject.inline]))
        return replace(
            result, window=Window(len(window.messages), window.older, digest), repairs=subject.repairs
        )

    def ruling(self) -> Ruling:
        if self._fault and self._fault.kind not in _NOT_DRAWN:
            return "error", "errors", self._fault.message
        tested, control = self._tallies()
        verdict = None if self._fault or is_hopeless(tested) else decide(tested, control, self._rates)
        if verdict and (verdict == "failed" or not (control and is_hopeless(control))):
            leaked = verdict == "vacuous" and self.subject.leaks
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
        most = self._trials or self.subject.case.file.max_trials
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
            outcome = await self.subject.trial(self.sampler, arm, Draw(STREAM, number))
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
            self._warnings += await self.subject.audit(self.sampler, self.arms)
        except TrialError as error:
            self._fault = error

    def _count_wording(self) -> None:
        case, tested = self.subject.case, self._tallies()[0]
        if len(case.arms) < 2 or not tested.valid:
            return
        keys = self.subject.key("without_rule"), self.subject.key("with_rule")
        fresh = self.sampler.lab.options.fresh
        tried = self.sampler.store.count_wording(from_root(case.path, case.root), *keys, afresh=fresh)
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
