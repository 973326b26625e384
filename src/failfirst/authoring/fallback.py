"""The draft of a test when no judge has read the rule."""

from dataclasses import replace

from failfirst.actions.shell import shell_actions
from failfirst.authoring.draft import Draft
from failfirst.authoring.drafting.basis import DraftBasis
from failfirst.authoring.drafting.patterns import ban_fault, banned_recommendations
from failfirst.authoring.forbidden import ForbiddenCall, draft_forbidden_calls, opening_words
from failfirst.errors import InputError
from failfirst.suite.assertions import Assertions, CallPattern


def drafted_from_reply(draft: Draft, basis: DraftBasis, reason: str) -> tuple[Draft, list[str]]:
    """Returns the draft with bans on what the reply did, or else on its first words, and warnings.

    A ban that would be refused from the judge is left out, as `git commit` is from `git commit && git push`
    when the user asked for a commit. If the reply would then pass, they all stay, and each gets a warning.
    """
    incident, expected = draft.incident, draft.given["tools_called"]
    names = [entry for entry in expected if isinstance(entry, str)]
    calls = draft_forbidden_calls(incident.calls, names, incident.fixture.folder)
    calls = [_sparing_the_launcher(call, basis) for call in calls]
    words = "" if calls or expected else opening_words(incident.text)
    if not (calls or expected or words):
        raise InputError(f"reply {incident.at} is empty; say what it should call with --expect TOOL")
    bans = Assertions.model_validate({"tools_not_called": [call.entry for call in calls]}).tools_not_called
    faults = [ban_fault(ban, bans, basis) for ban in bans]
    sound = [call for call, fault in zip(calls, faults, strict=True) if not fault]
    if sound or basis.checker(Assertions(tools_called=expected)).assess([incident.reply]).missing:
        is_guess = bool(words)  # the same thing can be said in other first words
        calls, warnings = sound, [f"left out of the draft: {fault}" for fault in faults if fault]
    else:
        is_guess = True
        warnings = [f"a reply that obeys the rule may fail this draft: {fault}" for fault in faults]
    draft = replace(draft, forbidden_calls=calls, opening_words=words, unread_because=reason)
    return replace(draft, is_guess=is_guess and bool(basis.rule)), warnings


def _sparing_the_launcher(call: ForbiddenCall, basis: DraftBasis) -> ForbiddenCall:
    """Returns the ban on `pytest` with an exception for `uv run`, where the rule recommends that."""
    if not isinstance(call.entry, dict) or not basis.violation:
        return call
    for command in banned_recommendations(CallPattern.model_validate(call.entry), basis):
        for action in shell_actions(command):
            if len(action.commands) > 1:
                entry = call.entry | {"unless": {"run": action.commands[0].name}}
                checker = basis.checker(Assertions.model_validate({"tools_not_called": [entry]}))
                if checker.assess([basis.violation.reply]).broken:
                    return call._replace(entry=entry)
    return call
