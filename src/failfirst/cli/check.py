import typer

from failfirst.cli import shared


def command(
    paths: shared.Paths = None,
    sandbox: shared.Sandbox = "auto",
    keep: shared.Keep = False,
    as_json: shared.Json = False,
) -> None:
    """Check the tests themselves, with no model: files load, solutions pass, wrong ways fail."""
    import asyncio

    from failfirst.experiments.selfcheck import check_tests, exit_code
    from failfirst.report.documents import print_json
    from failfirst.report.selfcheck import check_lines, checks_json
    from failfirst.report.terminal import print_lines
    from failfirst.suite.discover import load_tests

    results = asyncio.run(check_tests(load_tests(paths or ()), sandbox, keep))
    if as_json:
        print_json(checks_json(results))
    else:
        print_lines(check_lines(results))
    raise typer.Exit(exit_code(results))
