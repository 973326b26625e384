"""`coverage`: the suite is run, and its results are laid over the rule files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from failfirst.errors import InputError, RunStopped
from failfirst.experiments.ablate import Ablation, ablate
from failfirst.experiments.coverage import RuleCoverage, proven_share, rule_coverage
from failfirst.experiments.prove import Proof
from failfirst.experiments.run import SuiteRun
from failfirst.files import shown
from failfirst.store.results import Run, Spend, TestResult
from failfirst.suite.case import Case
from failfirst.suite.rules import Rule, RuleFile
from failfirst.trials.lab import open_lab
from failfirst.trials.options import Options


@dataclass(frozen=True)
class Coverage:
    rules: list[RuleCoverage]
    run: Run
    ablations: list[Ablation]
    spend: Spend

    @property
    def percent(self) -> float:
        proven, total = proven_share(self.rules)
        return 100 * proven / total

    @property
    def errors(self) -> list[TestResult]:
        removals = (result for each in self.ablations for result in (*each.alone, *each.unsettled))
        return [result for result in (*self.run.tests, *removals) if result.verdict == "error"]

    @property
    def unplaced(self) -> list[TestResult]:
        """Tests that remove all rules at once, and so speak for no one of them."""
        placed = {name for rule in self.rules for name in rule.tests}
        return [test for test in self.run.tests if test.rules is None and test.name not in placed]

    def exit_code(self, fail_under: float | None) -> int:
        if self.run.interrupted:
            return self.run.exit_code
        return 3 if self.errors else int(self.percent < (fail_under or 0))


class Survey:
    """`proofs` can be watched while it runs, and `result` is set even if it is cancelled."""

    def __init__(self, cases: Sequence[Case], options: Options, ablating: bool = False) -> None:
        self._root = _one_root(cases)
        self._files = _rule_files(cases)
        if not any(rule.counted for rule in rule_coverage(self._files, [], self._root)):
            raise InputError(f"the tests in {shown(self._root)} have no rules to cover; set `rules`")
        self._suite = SuiteRun(cases, options)
        self._options, self._ablating = options, ablating
        self._ablations: list[Ablation] = []
        self._removing: list[Proof] = []
        self.result: Coverage | None = None

    @property
    def proofs(self) -> list[Proof]:
        return self._suite.proofs

    @property
    def removing(self) -> list[Proof]:
        return list(self._removing)

    async def run(self) -> Coverage:
        async with open_lab(self._options) as lab:
            finished = False
            try:
                run = await self._suite.run_in(lab)
                if run.stopped:
                    raise RunStopped(run.stopped)
                covered = rule_coverage(self._files, run.tests, self._root)
                for proof, test in zip(self.proofs, run.tests, strict=True):
                    rules = _removable(proof.subject.case, covered)
                    if self._ablating and test.verdict == "proven" and len(rules) > 1:
                        self._ablations.append(await ablate(proof, rules, self._removing))
                finished = True
            finally:
                if self._suite.result:
                    self.result = self._conclude(self._suite.result, finished)
        assert self.result
        return self.result

    def _conclude(self, run: Run, finished: bool) -> Coverage:
        in_parts = {ablation.alone[0].path: ablation.findings for ablation in self._ablations}
        tests = [result for test in run.tests for result in in_parts.get(test.path, [test])]
        groups = [ablation.group for ablation in self._ablations if ablation.group]
        return Coverage(
            rule_coverage(self._files, tests, self._root, groups),
            replace(run, interrupted=not finished),
            self._ablations,
            sum((proof.sampler.spend for proof in self.proofs), Spend()),
        )


def _one_root(cases: Sequence[Case]) -> Path:
    first, *others = dict.fromkeys(case.root for case in cases)
    if others:
        raise InputError(f"{shown(first)} and {shown(others[0])} are two projects; cover one at a time")
    return first


def _rule_files(cases: Sequence[Case]) -> list[RuleFile]:
    """Those of the tests, and those of the project's agents that no test runs under."""
    files = {file.path: file for case in cases for file in case.rules}
    project = cases[0].project
    if all(case.rules == case.project_rules for case in cases):
        names = [name for layer in (project.file, *project.file.agents.values()) for name in layer.rules]
        defaults = [] if "rules" in project.file.model_fields_set else project.default_rules
        for path in (*defaults, *(project.root / name for name in names)):
            if (path := path.parent.resolve() / path.name) not in files and path.is_file():
                files[path] = RuleFile.load(path)
    return list(files.values())


def _removable(case: Case, covered: list[RuleCoverage]) -> list[Rule]:
    """The rules that the test's control lacks."""
    paths = {file.path for file in case.rules}
    outermost: list[Rule] = []
    for rule in (each.source for each in covered if each.counted and each.source.path in paths):
        lacked = case.removed is None or any(removed.contains(rule) for removed in case.removed)
        if lacked and not (outermost and outermost[-1].contains(rule)):
            outermost.append(rule)
    return outermost
