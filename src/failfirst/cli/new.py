from pathlib import Path
from typing import Annotated

from typer import Option

from failfirst.cli import shared


def command(
    chat: shared.Chat,
    at: Annotated[str, Option(help="The reply that went wrong, by the id that `show` prints.", metavar="ID")],
    rule: Annotated[list[str] | None, Option(help="A heading, or a few words of one bullet.")] = None,
    expect: Annotated[list[str] | None, Option(help="A tool that it should call.", metavar="TOOL")] = None,
    source: shared.Source = None,
    thread: shared.Thread = None,
    package: shared.Package = False,
    read: shared.Reads = None,
    last: Annotated[
        int | None, Option(min=1, help="N messages. Default: what the model had in context.", metavar="N")
    ] = None,
    name: Annotated[str | None, Option(help="The test's name. Default: the rule's.")] = None,
    agent: Annotated[str | None, Option(help="An entry of `agents` in failfirst.yaml.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The test's file, or its folder.")] = None,
) -> None:
    """Turn a reply that went wrong into a fixture and a test."""
    from failfirst.authoring.new import Wanted, new_test
    from failfirst.chats.location import chosen_source
    from failfirst.report.authoring import new_test_text
    from failfirst.suite.project import find_project

    project = find_project(Path.cwd())
    wanted = Wanted(
        chat, at, rule or (), expect or (), thread, package, read or (), last, name, agent, output
    )
    print(new_test_text(new_test(wanted, project, chosen_source(source, project.source))))
