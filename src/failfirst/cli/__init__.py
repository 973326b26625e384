"""The command line: one thin file per command, which imports what is heavy only when it runs."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from failfirst.errors import FailfirstError

COMMANDS = (
    "init",
    "chats",
    "show",
    "new",
    "dump-fixture",
    "record",
    "run",
    "diagnose",
    "expand",
    "check",
    "coverage",
    "compare",
    "report",
    "schema",
    "doctor",
    "examples",
)


def main() -> None:
    app = _app(COMMANDS)
    app.callback(help="Prove that a rule in an agent's instructions changes what the agent does.")(
        lambda: None
    )
    _call(app)


def dump_fixture_main() -> None:
    _call(_app(("dump-fixture",)))


def _app(names: tuple[str, ...]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    for name in names:
        module = f"{__name__}.{name.replace('-', '_')}"
        if find_spec(module):
            app.command(name)(import_module(module).command)
    return app


def _call(app: typer.Typer) -> None:
    try:
        app()
    except FailfirstError as error:
        from failfirst.report.text import one_line

        print(f"failfirst: {one_line(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
