"""A stand-in with Anthropic's prompt cache: marked prefixes, readable once their reply has been made."""

import json
from dataclasses import dataclass, field

from tests.support.standin import answers
from tests.support.standin.seen import count, written
from tests.support.standin.server import StandIn

_SHORTEST = 1024  # tokens


@dataclass
class CachingStandIn(StandIn):
    """It speaks Anthropic's protocol only. An entry is kept until `entries` is cleared."""

    entries: set = field(default_factory=set)
    writes: list = field(default_factory=list)  # the tokens that each call wrote

    def _document(self, request, said):
        prefixes = list(_prefixes(request))
        marked = {key: size for key, size, has_mark in prefixes if has_mark and size >= _SHORTEST}
        last_mark = max(marked.values(), default=0)
        read = max(
            (size for key, size, _ in prefixes if size <= last_mark and key in self.entries), default=0
        )
        self._closing.wait(self.latency / 2)  # a call that arrives meanwhile finds no entry yet
        self.entries.update(marked)
        self.writes.append(last_mark - read)
        output = count(f"{said.thinking}{said.text}{said.calls}")
        counts = answers.Counts(request.tokens(), output, read, last_mark - read)
        return answers.ANSWERS["anthropic"](said, request.body["model"], counts)


def _prefixes(request):
    """Yields, for the prompt up to each message: its key, its tokens, and whether it ends in a mark."""
    sizes = [4 + count(written(message)) for message in request.messages]
    size = request.tokens() - sum(sizes)
    key = hash((request.body["model"], request.system, json.dumps(request.body.get("tools"))))
    for message, sent, own in zip(request.messages, request.body["messages"], sizes, strict=True):
        key, size = hash((key, written(message))), size + own
        yield key, size, isinstance(sent["content"], list) and "cache_control" in sent["content"][-1]
