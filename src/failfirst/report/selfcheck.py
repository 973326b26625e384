"""What `failfirst check` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

from failfirst.experiments.selfcheck import Checked, Finding
from failfirst.files import shown
from failfirst.report.text import counted, one_line, printable

_COLOURS = {"ok": "green", "failed": "red", "error": "yellow"}
_DIFF_LINES = 40


def checks_json(results: Sequence[Checked]) -> dict[str, Any]:
    tests = [
        {
            "name": result.case.name,
            "path": shown(result.case.path),
            "status": result.status,
            "findings": msgspec.to_builtins(result.findings),
            "warnings": result.warnings,
        }
        for result in results
    ]
    return {"tests": tests}


def print_checks(results: Sequence[Checked]) -> None:
    console = Console(soft_wrap=True)
    for result in results:
        label = (f"{result.status.upper():<7}", f"bold {_COLOURS[result.status]}")
        console.print(
            Text.assemble(
                label, one_line(result.case.name), (f"  {one_line(shown(result.case.path))}", "dim")
            )
        )
        for finding in result.findings:
            for line in _lines(finding):
                console.print(line)
        for warning in result.warnings:
            console.print(Text(f"  warning: {one_line(warning)}", "yellow"))
    counts = Counter(result.status for result in results)
    totals = ", ".join(f"{counts[status]} {status}" for status in ("ok", "failed", "error") if counts[status])
    console.print(Text(f"\n{counted(len(results), 'test')}: {totals}"))


def _lines(finding: Finding) -> Iterator[Text]:
    command = f": {one_line(finding.command, 80)}" if finding.command else ""
    yield Text.assemble((f"  {finding.status:<7}", _COLOURS[finding.status]), finding.claim, command)
    indent = " " * 11
    if finding.detail:
        yield Text(indent + one_line(finding.detail))
    for broken in finding.broken:
        if finding.status == "ok":
            yield Text(f"{indent}breaks: {one_line(broken.promise)}", "dim")
        else:
            yield Text(f"{indent}broken: {one_line(broken.promise)}", "red")
            yield Text(f"{indent}  expected {one_line(broken.expected)}")
            yield Text(f"{indent}  found    {one_line(broken.found)}")
    changes = printable(finding.diff).splitlines()
    for line in changes[:_DIFF_LINES]:
        yield Text(indent + line, {"+": "green", "-": "red"}.get(line[:1], "dim"))
    if len(changes) > _DIFF_LINES:
        yield Text(f"{indent}and {counted(len(changes) - _DIFF_LINES, 'more line')}; see --json", "dim")
    if finding.kept:
        yield Text(f"{indent}kept: {one_line(finding.kept)}")
