"""The draft of a test when no judge has read the rule."""

from dataclasses import replace

from failfirst.authoring.draft import Draft
from failfirst.authoring.drafting.patterns import ban_fault
from failfirst.authoring.drafting.subject import Subject
from failfirst.authoring.forbidden import draft_forbidden_calls, opening_words
from failfirst.errors import InputError
from failfirst.suite.assertions import Assertions


def drafted_from_reply(draft: Draft, subject: Subject, reason: str) -> tuple[Draft, list[str]]:
    """Returns the draft with bans on what the reply did, or else on its first words, and warnings.

    A ban that would be refused from the judge is left out, as `git commit` is from `git commit && git push`
    when the user asked for a commit. If the reply would then pass, they all stay, and each gets a warning.
    """
    incident, expected = draft.incident, draft.given["tools_called"]
    names = [entry for entry in expected if isinstance(entry, str)]
    calls = draft_forbidden_calls(incident.calls, names, incident.fixture.folder)
    words = "" if calls or expected else opening_words(incident.text)
    if not (calls or expected or words):
        raise InputError(f"reply {incident.at} is empty; say what it should call with --expect TOOL")
    bans = Assertions.model_validate({"tools_not_called": [call.entry for call in calls]}).tools_not_called
    faults = [ban_fault(ban, bans, subject) for ban in bans]
    sound = [call for call, fault in zip(calls, faults, strict=True) if not fault]
    if sound or subject.checker(Assertions(tools_called=expected)).assess([incident.reply]).missing:
        calls, warnings = sound, [f"left out of the draft: {fault}" for fault in faults if fault]
    else:
        warnings = [f"a reply that obeys the rule may fail this draft: {fault}" for fault in faults]
    return replace(draft, forbidden_calls=calls, opening_words=words, unread_because=reason), warnings
