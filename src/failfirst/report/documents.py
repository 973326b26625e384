"""What --json prints. Programs read these keys, so only add to them."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from failfirst.experiments.estimate import Estimate
from failfirst.experiments.evidence import interval
from failfirst.outcomes import Outcome
from failfirst.report import words
from failfirst.store.results import Diagnosis, Expansion, Run, Spend, Tally, TestResult

Document = dict[str, Any]


def print_json(document: Document) -> None:
    print(json.dumps(document, indent=2))


def run_json(run: Run, flags: Sequence[str] = ()) -> Document:
    return {
        "run": run.id,
        "tests": [_test(test, flags) for test in run.tests],
        **spend_json(run.spend),
        "seconds": round(run.seconds, 3),
        "offline": run.offline,
        "interrupted": run.interrupted,
        "stopped": run.stopped or None,
    }


def diagnosis_json(diagnosis: Diagnosis) -> Document:
    violation = diagnosis.last_violation
    return {
        "pocket": diagnosis.pocket,
        "messages": diagnosis.messages,
        "older_messages": diagnosis.older,
        "last_violation": violation and {"id": violation.id, "messages_back": violation.messages_back},
        "rule_leaks": [leak.id for leak in diagnosis.leaks],
        "tools": {"window": diagnosis.tools(in_window=True), "older": diagnosis.tools(in_window=False)},
        "warnings": diagnosis.warnings,
        **spend_json(diagnosis.spend),
    }


def expansion_json(expansion: Expansion, summary: str) -> Document:
    return {
        "name": expansion.name,
        "minimum_failing_length": expansion.minimum_failing_length,
        "confirmed_against": expansion.confirmed_against,
        "ending": expansion.ending,
        "summary": summary,
        "start": expansion.start,
        "available": expansion.available,
        "probes": [{key: getattr(p, key) for key in p.__struct_fields__} for p in expansion.probes],
        "written": expansion.written or None,
        "warnings": expansion.warnings,
        **spend_json(expansion.spend),
    }


def estimates_json(estimates: Sequence[Estimate]) -> Document:
    tests = [
        {"name": e.name, "estimate": _price(e.likely), "at_most": _price(e.most), "warnings": e.warnings}
        for e in estimates
    ]
    return {
        "dry_run": True,
        "tests": tests,
        "estimate": _price(sum((each.likely for each in estimates), Spend())),
        "at_most": _price(sum((each.most for each in estimates), Spend())),
        "model_calls": 0,
        "reused": sum(each.reused for each in estimates),
    }


def spend_json(spend: Spend) -> Document:
    return {**_price(spend), "reused": spend.reused, "oldest_reused": spend.oldest}


def tally_json(tally: Tally) -> Document:
    ends = [round(end, 4) for end in interval(tally.passed, tally.valid)]
    return {"passed": tally.passed, "failed": tally.failed, "errors": tally.errors, "interval": ends}


def _price(spend: Spend) -> Document:
    tokens = {key: getattr(spend.usage, key) for key in spend.usage.__struct_fields__}
    return {"model_calls": spend.model_calls, "usage": tokens, "cost": spend.cost}


def _test(test: TestResult, flags: Sequence[str]) -> Document:
    arms: Document = {
        arm: tally_json(Tally.of(outcomes)) | {"trials": list(map(_trial, outcomes))}
        for arm in words.ARM_NAMES
        for outcomes in [test.arms.get(arm, [])]
    }
    return {
        "name": test.name,
        "path": words.location(test),
        "model": test.model or None,
        "verdict": test.verdict,
        "cause": test.cause,
        "summary": words.summary(test),
        "next_step": words.next_step(test, flags) or None,
        "rules": to_builtins(test.rules),
        **arms,
        "warnings": test.warnings,
        "broken": test.broken,
        "rule_leaks": [leak.id for leak in test.leaks],
        "repairs": test.repairs,
        "messages": test.window and test.window.length,
        "older_messages": test.window and test.window.older,
        "diagnosis": test.diagnosis and diagnosis_json(test.diagnosis),
        **spend_json(test.spend),
    }


def _trial(outcome: Outcome) -> Document:
    details = {
        key: value for key in ("error", "diff", "kept", "recording") if (value := getattr(outcome, key))
    }
    return {
        "status": outcome.status,
        "text": "\n".join(reply.text for reply in outcome.replies if reply.text),
        "calls": [{"name": c.name, "input": c.input} for reply in outcome.replies for c in reply.calls],
        "broken": [{"promise": b.promise, "expected": b.expected, "found": b.found} for b in outcome.broken],
        **details,
    }
