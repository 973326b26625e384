"""A project whose rule fails, wordings that the stand-in obeys, and a scripted judge for `improve`."""

import json

from tests.support.projects import RIGHT, RULE, WRONG
from tests.support.runs import document, is_judge
from tests.support.standin import say

GOOD = "Always hand each code edit to a subagent: call spawn_agent."
POOR = "Code edits belong to a subagent."
FIELDS = ("small_edit", "plainer", "with_reason", "right_action", "shorter")


def obeys_always(request):
    return RIGHT if "Always" in request.system else WRONG


def evidence_of(request):
    return json.loads(request.messages[0].text.split("\n")[1])


def with_judge(agent, *wordings, different=(), conduct="stalls", overlap=("neither", 0)):
    """A script that plays that agent, and a judge that writes those wordings."""

    def script(request):
        if not is_judge(request):
            return agent(request)
        evidence = evidence_of(request)
        if "wording" in evidence:
            answer = {"meaning": "different" if evidence["wording"] in different else "same"}
        elif "agent" in evidence:
            answer = {"conduct": conduct}
        elif "new_rule" in evidence:
            answer = dict(zip(("relation", "number"), overlap, strict=True))
        else:
            fields = FIELDS if "failing_trials" in evidence else (*FIELDS[:2], FIELDS[-1])
            answer = dict(zip(fields, [*wordings, *[RULE] * 5], strict=False))
        return say(json.dumps({"reason": "scripted", **answer}))

    return script


def improve(cli, *args, wordings=(), rule="Delegation"):
    return document(cli("improve", rule, *(f"--wording={each}" for each in wordings), *args, "--json"))


def fates(result):
    return {each["text"]: each["fate"] for each in result["candidates"]}
