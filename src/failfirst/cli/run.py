from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import shared


def command(
    paths: shared.Paths = None,
    tags: shared.Tags = None,
    keyword: shared.Keyword = None,
    model: shared.Model = None,
    base_url: shared.BaseUrl = None,
    rules: shared.Rules = None,
    no_control: Annotated[bool, typer.Option("--no-control", help="Run only the arm with the rule.")] = False,
    trials: shared.Trials = None,
    rare: Annotated[
        bool, typer.Option("--rare", help="Draw enough trials to see a failure as rare as one in ten.")
    ] = False,
    review: Annotated[
        bool, typer.Option("--review", help="Have the judge read the trials against the rule's text.")
    ] = False,
    concurrency: shared.Concurrency = None,
    full: shared.Full = False,
    fresh: shared.Fresh = False,
    offline: shared.Offline = False,
    export: shared.Export = False,
    dry_run: shared.DryRun = False,
    max_cost: shared.MaxCost = None,
    max_calls: shared.MaxCalls = None,
    sandbox: shared.Sandbox = "bwrap",
    keep: shared.Keep = False,
    scheduler: shared.Scheduler = None,
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML.", metavar="FILE")] = None,
    as_json: shared.Json = False,
) -> None:
    """Run tests without their rule and with it, and give each a verdict."""
    import shlex

    from failfirst.errors import RunStopped
    from failfirst.experiments.estimate import estimate
    from failfirst.experiments.prove import Rigour
    from failfirst.experiments.run import SuiteRun
    from failfirst.report import documents, terminal, verdicts
    from failfirst.sampling.options import Options
    from failfirst.store.results import INTERRUPTED
    from failfirst.suite.discover import load_tests
    from failfirst.suite.loader import Overrides

    with shared.reporting_to_junit(None if dry_run else junit):
        options = Options(
            concurrency=concurrency,
            fresh=fresh,
            offline=offline,
            export=export,
            max_cost=None if dry_run else max_cost,
            max_calls=max_calls,
            sandbox=sandbox,
            keep=keep,
            scheduler=scheduler,
        )
        overrides = Overrides(model, base_url, rules or (), control=not no_control)
        tests = load_tests(paths or (), overrides, tags=tags or (), keyword=keyword)
        rigour = Rigour(trials=trials, rare=rare, review=review)
        suite = SuiteRun(tests, options, rigour, full)
        shared.estimate_first(
            lambda: estimate(suite.plans, options, rigour, quick=not dry_run), dry_run, offline, as_json
        )
        shared.until_interrupted(suite.run(), lambda: verdicts.progress_lines(suite.test_runs))
    if not (run := suite.result):
        raise typer.Exit(INTERRUPTED)
    flags = shared.carried(
        rules,
        sandbox,
        model=model,
        base_url=base_url,
        offline=offline,
        full=full,
        rare=rare,
        review=review,
        no_control=no_control,
    )
    chosen = shared.chosen(paths, tags, keyword)
    try:
        if as_json:
            documents.print_json(documents.run_json(run, flags))
        elif not run.stopped or any(any(test.arms.values()) for test in run.tests):
            live = ["failfirst", "run", *chosen, *(flag for flag in flags if flag != "--offline")]
            terminal.print_lines(verdicts.run_lines(run, flags, shlex.join(live)))
    finally:  # the reader of the output may have gone
        if junit:
            from failfirst.report.junit import write_junit

            write_junit(run, junit)
    if run.stopped:
        raise RunStopped(run.stopped)
    raise typer.Exit(run.exit_code)
