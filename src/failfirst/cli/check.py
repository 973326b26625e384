from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Test files or folders. Default: the project's tests.")
    ] = None,
    sandbox: Annotated[
        Literal["bwrap", "none"], typer.Option(help="With `none`, commands run on this machine, uncontained.")
    ] = "bwrap",
    keep: Annotated[bool, typer.Option("--keep", help="Leave the files of each trial that fails.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Check the tests themselves, with no model: files load, solutions pass, wrong ways fail."""
    import asyncio
    import json

    from failfirst.experiments.selfcheck import check_cases, exit_code
    from failfirst.report.selfcheck import checks_json, print_checks
    from failfirst.suite.discover import load_cases

    results = asyncio.run(check_cases(load_cases(paths or ()), sandbox, keep))
    if as_json:
        print(json.dumps(checks_json(results), indent=2))
    else:
        print_checks(results)
    raise typer.Exit(exit_code(results))
