"""Cuts a history into exchanges, one at a time, so that a chat of any size takes little memory."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from failfirst.chats.corrections import prompt_words
from failfirst.conversation.messages import Message, ToolResult, ToolUse
from failfirst.sources.history import History
from failfirst.sources.log import LogMessages

# An id that was drawn at random has so many different characters outside its words, unlike `run_command:1`.
_RANDOM_LENGTH, _RANDOM_CHARACTERS = 16, 10
_WORD = re.compile(r"(?<![^\W_])[A-Za-z]{1,16}(?![^\W_])")


class Keyed(Struct, frozen=True, gc=False):
    message: Message
    key: str  # the same in every copy of the chat
    is_own: bool  # false for what a thread has inherited from its parent


class Exchange(Struct):
    """One reply, and all that the user and the tools sent before the next."""

    asked: str  # the user's last prompt before the reply
    reply: list[Keyed] = []  # empty at the start of a chat
    answers: list[Keyed] = []

    def results(self) -> dict[str, ToolResult]:
        return {result.tool_use_id: result for each in self.answers for result in each.message.results}

    def calls(self) -> Iterator[tuple[Keyed, ToolUse]]:
        return ((each, call) for each in self.reply for call in each.message.calls)


def exchanges(history: History, *, with_plain_results: bool) -> Iterator[Exchange]:
    messages: Iterable[Message] = history.work or history.messages
    if isinstance(messages, LogMessages) and not with_plain_results:
        messages = messages.without_plain_results()
    keys, exchange, asked = _Keys(), Exchange(""), ""
    is_answered = True
    for position, message in enumerate(messages):
        is_own = position >= history.inherited
        if message.role == "assistant":
            if is_answered:
                yield exchange
                exchange, is_answered = Exchange(asked), False
            if message.id:  # or it was left unread
                exchange.reply.append(Keyed(message, keys.next(message), is_own))
            continue
        is_answered = True
        if message.content:
            exchange.answers.append(Keyed(message, keys.next(message), is_own))
            asked = prompt_words(message) or asked
    yield exchange


class _Keys:
    """Gives a message the key that it has in resumed, forked and copied chats too.

    A random id is a key as it is. Other messages are known by their content and by what came before.
    """

    def __init__(self) -> None:
        self._last = ""
        self._call_ids: set[str] = set()  # some servers use one again
        self._is_anchored = False  # by a random id; a fork may then change ids and times

    def next(self, message: Message) -> str:
        calls = message.calls
        if calls and calls[0].id not in self._call_ids and _is_random(calls[0].id):
            self._call_ids.add(calls[0].id)
            self._last, self._is_anchored = calls[0].id, True
        elif _is_random(message.id):
            return message.id
        elif not message.results:  # whether these and thoughts are read depends on the checks
            place = () if self._is_anchored else (message.id, message.time)
            content = repr((self._last, place, message.text, calls))
            key = hashlib.blake2b(content.encode(errors="replace"), digest_size=10).hexdigest()
            if not (calls or message.text):
                return key
            self._last = key
        return self._last


def _is_random(id: str) -> bool:
    end = id[-_RANDOM_LENGTH - 1 :]
    if len(end) > _RANDOM_LENGTH and end.isalnum() and len(set(end)) >= _RANDOM_CHARACTERS:
        return True  # too long for a word, as most ids of calls are
    drawn = _WORD.sub("", id) if id.strip("0123456789abcdef-") else id  # a UUID holds no word
    return len(id) >= _RANDOM_LENGTH and len(set(drawn)) >= _RANDOM_CHARACTERS
