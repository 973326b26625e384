"""Replaces each secret by a placeholder that is the same wherever the secret appears."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from failfirst.conversation.messages import Conversation, Message, Redaction
from failfirst.conversation.secrets import Found, find_secrets, is_named_secret
from failfirst.conversation.texts import Names, map_texts

T = TypeVar("T")

EDITION = 2  # of the rules that find secrets. Release 0.1 had edition 1.

_HEAD = 6  # A shorter secret is replaced only where it is recognised.
_LONGEST = 256  # So is a longer one, which has a format that is recognised everywhere.
# A password such as `postgres` is a word too, and replacing every use of it would rewrite the history.
_ORDINARY = re.compile(r"[A-Za-z]{1,11}|[a-z]{1,10}[_-][a-z]{1,10}|\d{1,8}")
_NOT_REDACTED = ("source", "redactions", "warnings")  # failfirst's own fields of a Conversation


def redact_text(text: str, known: Iterable[str] = ()) -> str:
    """Returns the text with a placeholder for each secret. See `redact_value` for `known`."""
    return redact_value(text, known)


def redact_value(value: T, known: Iterable[str] = ()) -> T:
    """Returns JSON-like data or a Struct with a placeholder for each secret in any of its texts.

    A secret that is recognised in one text is replaced in all of them. `known` holds more secrets, such as
    the API keys in use; one that is very short or an ordinary word, like the dummy key `ollama`, is ignored.
    Ids, signatures, encrypted reasoning and image data stay. A value without secrets is returned itself.
    """
    secrets = Secrets(known=known)
    secrets.learn(value)
    return secrets.redact_learned(value)


class Secrets:
    """Collects secrets, so that one that is recognised once is replaced wherever it stands.

    `edition` chooses the rules that recognise them, and `known` is as in `redact_value`.
    """

    def __init__(self, edition: int = EDITION, known: Iterable[str] = ()) -> None:
        self.characters = 0  # of all the texts that were searched
        self._recognise = _recognise_as_first_edition if edition == 1 else _recognise
        self._known = {secret.strip() for secret in known if _is_distinctive(secret.strip())}
        self._kinds = dict.fromkeys(self._known, "API key")
        self._found: dict[tuple[str, Names], list[Found]] = {}  # spares each text a second search

    def learn(self, value: object) -> None:
        """Remembers the secrets in a message, or in any other Struct or JSON-like data."""
        map_texts(value, self._learn_text)

    def _learn_text(self, text: str, names: Names) -> str:
        self.characters += len(text)
        if found := self._recognise(text, names):
            self._found[text, names] = found
            for start, end, kind in found:
                self._kinds.setdefault(text[start:end], kind)
        return text

    def redact_learned(self, value: T) -> T:
        """Returns a value that `learn` was given, with a placeholder for each secret."""
        if not self._kinds:
            return value
        return _Replacer(self._kinds, self._known).replace(value, self._found, place="")

    def redact(self, conversation: Conversation, settled: int = 0) -> Conversation:
        """Returns the conversation with a placeholder for each secret, and lists those in `redactions`.

        The last `settled` messages were redacted before, and the user may have edited them since. They are
        not searched, and lose only the secrets that were learned elsewhere.
        """
        fresh = max(0, len(conversation.messages) - settled)
        fields = {
            name: getattr(conversation, name)
            for name in conversation.__struct_fields__
            if name != "messages" and name not in _NOT_REDACTED
        }
        self.learn([*fields.values(), *conversation.messages[:fresh]])
        if not self._kinds:
            return conversation
        replacer = _Replacer(self._kinds, self._known)
        changes: dict[str, Any] = {
            name: replacer.replace(value, self._found, value.id if isinstance(value, Message) else name)
            for name, value in fields.items()
        }
        changes["messages"] = [
            replacer.replace(message, self._found if position < fresh else {}, message.id)
            for position, message in enumerate(conversation.messages)
        ]
        return replace(conversation, **changes, redactions=replacer.redactions(conversation.redactions))


def _recognise(text: str, names: Names) -> list[Found]:
    found = [Found(0, len(text), kind) for name in names if (kind := is_named_secret(name, text))]
    found.extend(find_secrets(text))
    return found


def _recognise_as_first_edition(text: str, names: Names) -> list[Found]:
    from failfirst.conversation.secrets import first_edition  # Only old fixtures pay for its patterns.

    kind = first_edition.is_named_secret(names[0], text) if names else None
    named = [Found(0, len(text), kind)] if kind else []
    return [*named, *first_edition.find_secrets(text)]


def _is_distinctive(secret: str) -> bool:
    """Returns whether the secret can be replaced where nothing marks it as one."""
    return len(secret) >= _HEAD and not _ORDINARY.fullmatch(secret)


class _Replacer:
    """Puts placeholders for a fixed set of secrets, and notes where it put them."""

    def __init__(self, kinds: dict[str, str], known: set[str]) -> None:
        self._kinds = kinds
        self._placeholders = _placeholders(kinds)
        repeatable = {s: k for s, k in kinds.items() if len(s) <= _LONGEST or s in known}
        self._repeats = _Repeats({s: k for s, k in repeatable.items() if _is_distinctive(s)})
        self._places: dict[str, dict[str, None]] = defaultdict(dict)  # an ordered set for each secret

    def replace(self, value: T, recognised: dict[tuple[str, Names], list[Found]], place: str) -> T:
        """Returns the value without the secrets that were recognised in it, or that it repeats."""

        def substitute(text: str, names: Names) -> str:
            found = [*self._repeats.find(text), *recognised.get((text, names), ())]
            parts, done = [], 0
            for start, end, _ in sorted(found, key=lambda f: (f.start, -f.end)):
                if end > done:
                    parts += [text[done:start], self._placeholders[text[start:end]]]
                    self._places[text[start:end]][place] = None
                    done = end
            return "".join(parts) + text[done:]

        return map_texts(value, substitute)

    def redactions(self, earlier: list[Redaction]) -> list[Redaction]:
        """Returns the earlier redactions merged with those that `replace` made."""
        listed = {old.placeholder: old for old in earlier}
        for secret, places in self._places.items():
            new = Redaction(self._placeholders[secret], self._kinds[secret], [])
            old = listed.get(new.placeholder, new)
            listed[new.placeholder] = replace(old, messages=list(places | dict.fromkeys(old.messages)))
        return list(listed.values())


def _placeholders(secrets: Iterable[str]) -> dict[str, str]:
    """Returns the placeholder of each secret, which is made from its hash.

    A short secret may be a weak one. It gets only three digits, so that a guess cannot be confirmed.
    """
    taken: dict[str, list[str]] = defaultdict(list)
    for secret in sorted(secrets):
        digest = hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()
        taken[digest[: 8 if len(secret) >= 24 else 3]].append(secret)
    return {
        secret: f"[REDACTED-{digest}{f'-{number}' if number > 1 else ''}]"
        for digest, sharing in taken.items()
        for number, secret in enumerate(sharing, 1)
    }


class _Repeats:
    """Finds given secrets by their first characters, in a time that does not grow with their number."""

    def __init__(self, kinds: dict[str, str]) -> None:
        self._kinds = kinds
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for secret in kinds:
            self._lengths[secret[:_HEAD]].add(len(secret))
        columns = ({head[n] for head in self._lengths} for n in range(_HEAD))
        first, *rest = (f"[{re.escape(''.join(sorted(column)))}]" if column else "(?!)" for column in columns)
        self._heads = re.compile(f"{first}(?={''.join(rest)})")

    def find(self, text: str) -> Iterator[Found]:
        for match in self._heads.finditer(text):
            start = match.start()
            for length in self._lengths.get(text[start : start + _HEAD], ()):
                if (kind := self._kinds.get(text[start : start + length])) and start + length <= len(text):
                    yield Found(start, start + length, kind)
