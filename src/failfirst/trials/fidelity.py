"""Before a verdict: did the server show the model the history, the tools and the rule?"""

from failfirst.models.audit import PLACEHOLDER, audit
from failfirst.models.call import Call
from failfirst.store.outcomes import Outcome, Reply, TrialError
from failfirst.suite.case import Arm
from failfirst.trials.sampler import Draw, Sampler


async def audit_arms(
    sampler: Sampler, calls: dict[Arm, Call], arms: dict[Arm, list[Outcome]], keys: list[str]
) -> list[str]:
    """`calls` are the arms' first. The samples under `keys` are dropped if the server was unfaithful."""
    firsts = {arm: o.replies[0] for arm, outcomes in arms.items() for o in reversed(outcomes) if o.replies}
    if not firsts:
        return []
    longest: Arm = "with_rule" if "with_rule" in firsts else "without_rule"
    replies = [reply for outcomes in arms.values() for outcome in outcomes for reply in outcome.replies]
    probes = []

    async def ask(call: Call) -> Reply:
        probes.append(call.key)
        return (await sampler.reply(call, Draw("audit", 0)))[0]

    try:
        warnings = await audit(calls[longest], [firsts[longest], *replies], ask)
    except TrialError as error:
        if error.kind == "unfaithful" and not sampler.lab.options.offline:
            for key in (*keys, *probes):  # or they would outlive the server's repair
                sampler.store.forget(key)
        raise
    counts = [firsts[arm].usage.input_tokens for arm in ("without_rule", "with_rule") if arm in firsts]
    if not warnings and len(counts) == 2 and PLACEHOLDER < counts[1] <= counts[0]:
        return [
            f"the server counts {counts[1]:,} prompt tokens with the rule and {counts[0]:,} without it, "
            "so it may not show the model the system prompt; check its chat template"
        ]
    return warnings
