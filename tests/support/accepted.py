"""Whether the vendors' APIs would take a window of a chat."""

from failfirst.conversation.normal import normalise
from failfirst.models.call import Call
from failfirst.models.providers import resolve_endpoint
from failfirst.models.request import Request
from tests.support.standin import Seen, rules


def assert_accepted(window):
    messages, _ = normalise([*filter(None, [window.opener]), *window.messages])
    request = Request(window.system or "", messages, window.tools or window.inferred_tools)
    for provider, protocol in (("anthropic", "anthropic"), ("openai", "responses"), ("chat", "chat")):
        body = Call(resolve_endpoint(f"{provider}/m", "http://127.0.0.1:1", None, {}), request).body
        rules.check(Seen(protocol, "", {"anthropic-version": "1"}, body), gemini=False)
