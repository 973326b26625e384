from pathlib import Path

from failfirst.cli import shared


def command(as_json: shared.Json = False) -> None:
    """List the rules, each by a name that a test's `rule` accepts."""
    from failfirst.experiments.listing import list_rules
    from failfirst.report.rules import listing_json, listing_lines
    from failfirst.report.terminal import print_lines
    from failfirst.suite.project import find_project

    listing = list_rules(find_project(Path.cwd()))
    if as_json:
        from failfirst.report.documents import print_json

        print_json(listing_json(listing))
    else:
        print_lines(listing_lines(listing))
