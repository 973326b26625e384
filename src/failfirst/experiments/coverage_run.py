"""`coverage`: the suite is run, and its results are laid over the rule files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from failfirst.errors import InputError, RunStopped
from failfirst.experiments.ablate import Ablation, ablate
from failfirst.experiments.coverage import RuleCoverage, proven_share, rule_coverage
from failfirst.experiments.prove import TestRun
from failfirst.experiments.run import SuiteRun
from failfirst.files import shown
from failfirst.rules.file import Rule, RuleFile
from failfirst.sampling.options import Options
from failfirst.store.results import Run, Spend, TestResult
from failfirst.suite.test import Test
from failfirst.trials.context import open_context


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
        return [result for result in self.run.tests if result.rules is None and result.name not in placed]

    def exit_code(self, fail_under: float | None) -> int:
        if self.run.interrupted:
            return self.run.exit_code
        return 3 if self.errors else int(self.percent < (fail_under or 0))


class CoverageRun:
    """`proofs` can be watched while it runs, and `result` is set even if it is cancelled."""

    def __init__(self, tests: Sequence[Test], options: Options, ablating: bool = False) -> None:
        self._root = _one_root(tests)
        self._files = _rule_files(tests)
        if not any(rule.counted for rule in rule_coverage(self._files, [], self._root)):
            raise InputError(f"the tests in {shown(self._root)} have no rules to cover; set `rules`")
        self._suite = SuiteRun(tests, options)
        self._options, self._ablating = options, ablating
        self._ablations: list[Ablation] = []
        self._removing: list[TestRun] = []
        self.result: Coverage | None = None

    @property
    def test_runs(self) -> list[TestRun]:
        return self._suite.test_runs

    @property
    def removing(self) -> list[TestRun]:
        return list(self._removing)

    async def run(self) -> Coverage:
        async with open_context(self._options) as context:
            finished = False
            try:
                run = await self._suite.run_in(context)
                if run.stopped:
                    raise RunStopped(run.stopped)
                covered = rule_coverage(self._files, run.tests, self._root)
                for test_run, result in zip(self.test_runs, run.tests, strict=True):
                    rules = _removable(test_run.plan.test, covered)
                    if self._ablating and result.verdict == "proven" and len(rules) > 1:
                        self._ablations.append(await ablate(test_run, rules, self._removing))
                finished = True
            finally:
                if self._suite.result:
                    self.result = self._conclude(self._suite.result, finished)
        assert self.result
        return self.result

    def _conclude(self, run: Run, finished: bool) -> Coverage:
        in_parts = {ablation.alone[0].path: ablation.findings for ablation in self._ablations}
        tests = [result for result in run.tests for result in in_parts.get(result.path, [result])]
        groups = [ablation.group for ablation in self._ablations if ablation.group]
        return Coverage(
            rule_coverage(self._files, tests, self._root, groups),
            replace(run, interrupted=not finished),
            self._ablations,
            sum((test_run.sampler.spend for test_run in self.test_runs), Spend()),
        )


def _one_root(tests: Sequence[Test]) -> Path:
    first, *others = dict.fromkeys(test.root for test in tests)
    if others:
        raise InputError(f"{shown(first)} and {shown(others[0])} are two projects; cover one at a time")
    return first


def _rule_files(tests: Sequence[Test]) -> list[RuleFile]:
    """Those of the tests, and those of the project's agents that no test runs under."""
    files = {file.path: file for test in tests for file in test.rules.files}
    project = tests[0].project
    if all(test.rules == test.project_rules for test in tests):
        names = [name for layer in (project.file, *project.file.agents.values()) for name in layer.rules]
        defaults = [] if "rules" in project.file.model_fields_set else project.default_rules
        for path in (*defaults, *(project.root / name for name in names)):
            if (path := path.parent.resolve() / path.name) not in files and path.is_file():
                files[path] = RuleFile.load(path)
    return list(files.values())


def _removable(test: Test, covered: list[RuleCoverage]) -> list[Rule]:
    """The rules that the test's control lacks."""
    paths = {file.path for file in test.rules.files}
    outermost: list[Rule] = []
    for rule in (each.source for each in covered if each.counted and each.source.path in paths):
        lacked = test.removes_all or any(removed.contains(rule) for removed in test.removed)
        if lacked and not (outermost and outermost[-1].contains(rule)):
            outermost.append(rule)
    return outermost
