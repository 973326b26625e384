import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def command(
    chat: Annotated[str, Argument(help="An id, the start of one, `last`, or a transcript's path.")],
    start: Annotated[str | None, Argument(help="The first message, by the id that `show` prints.")] = None,
    end: Annotated[str | None, Argument(help="The last message.")] = None,
    source: Annotated[str | None, Option(help="A database, a transcript or a folder of them.")] = None,
    last: Annotated[int | None, Option(min=1, help="Only the last N messages.", metavar="N")] = None,
    until: Annotated[str | None, Option("--end", help="END without a START.", metavar="ID")] = None,
    thread: Annotated[str | None, Option(help="A subagent's thread, by name or id.")] = None,
    package: Annotated[bool, Option("--package", help="Frame the thread: brief, reads, analysis.")] = False,
    read: Annotated[
        list[str] | None, Option(help="Add a file to the package, from disk or git.", metavar="PATH[@REV]")
    ] = None,
    redact: Annotated[bool, Option(help="Replace secrets by placeholders.")] = True,
    output: Annotated[Path | None, Option("--output", "-o", help="Write here, not to stdout.")] = None,
) -> None:
    """Write a window of a real chat as a fixture."""
    from failfirst.conversation.fixture import encode_fixture
    from failfirst.report.transcript import dump_notes
    from failfirst.sources.dump import dump, save_fixture
    from failfirst.sources.location import chosen_source
    from failfirst.suite.project import find_project

    if end and until:
        raise BadParameter("give END or --end, not both")
    project = find_project(Path.cwd())
    fixture = dump(
        chat,
        start,
        end or until,
        source=chosen_source(source, project.source),
        root=project.root,
        last=last,
        thread=thread,
        package=package,
        reads=read or (),
        redact=redact,
    )
    if output:
        save_fixture(fixture, output, project.root)
    else:
        sys.stdout.buffer.write(encode_fixture(fixture))
        sys.stdout.buffer.flush()
    print(*dump_notes(fixture, output), sep="\n", file=sys.stderr)
