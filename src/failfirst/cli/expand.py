from typing import Annotated

import typer

from failfirst.cli import shared


def command(
    test: shared.TestPath,
    step: Annotated[int | None, typer.Option(min=1, help="Grow by fixed steps only.", metavar="N")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Narrow to adjacent cuts, not to 10%.")] = False,
    write: Annotated[
        bool, typer.Option("--write", help="Save the window, and switch the test to it.")
    ] = False,
    model: shared.Model = None,
    base_url: shared.BaseUrl = None,
    rules: shared.Rules = None,
    concurrency: shared.Concurrency = None,
    fresh: shared.Fresh = False,
    offline: shared.Offline = False,
    export: shared.Export = False,
    max_cost: shared.MaxCost = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.Json = False,
) -> None:
    """Find the shortest history on which a test fails without its rule."""
    from failfirst.authoring.rewrite import write_expansion
    from failfirst.experiments.expand import Expanding
    from failfirst.report.documents import expansion_json, print_json
    from failfirst.report.expansion import expansion_lines, expansion_summary, probe_lines
    from failfirst.report.terminal import print_lines
    from failfirst.store.results import INTERRUPTED
    from failfirst.suite.case import Overrides
    from failfirst.suite.discover import load_case
    from failfirst.trials.options import Options

    options = Options(
        concurrency=concurrency,
        fresh=fresh,
        offline=offline,
        export=export,
        max_cost=max_cost,
        scheduler=scheduler,
    )
    expanding = Expanding(load_case(test, Overrides(model, base_url, rules or ())), options, step, exact)
    try:
        shared.until_interrupted(expanding.run(), lambda: probe_lines(expanding.probes))
        if write and expanding.result:
            expanding.result = write_expansion(expanding, expanding.result)
    finally:  # what was found is shown, also before an error
        if (expansion := expanding.result) and as_json:
            print_json(expansion_json(expansion, expansion_summary(expansion)))
        elif expansion:
            flags = shared.carried(
                rules, model=model, base_url=base_url, offline=offline, step=step, exact=exact
            )
            print_lines(expansion_lines(expansion, str(test), flags))
    raise typer.Exit(expansion.exit_code if expansion else INTERRUPTED)
