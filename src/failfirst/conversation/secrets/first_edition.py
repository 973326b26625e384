"""The rules by which release 0.1 found secrets. Do not change what they find.

A fixture's digest and the keys of its samples are hashes of redacted text, so a fixture that these rules
redacted can only be matched with its chat, and extended, by the same rules.
"""

import re
from collections.abc import Iterator

from failfirst.conversation.secrets.found import Found

# Each starts with a literal, which lets the engine skip ahead. Group 1, where there is one, is the secret.
_PATTERNS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        ("API key", r"sk-(?<![A-Za-z0-9]sk-)[\w-]{20,}+"),
        ("API key", r"k_(?:live|test)_(?<=[sr]k_.....)\w{16,}+"),
        ("Google key", r"AIza[\w-]{30,}+"),
        ("Google token", r"ya29\.[\w-]{30,}+"),
        ("AWS key id", r"A[KS]IA(?<![A-Za-z0-9]....)[A-Z0-9]{16}(?![A-Za-z0-9])"),
        ("GitHub token", r"g(?:h[pousr]_[A-Za-z0-9]{30,}+|ithub_pat_\w{30,}+)"),
        ("GitLab token", r"glpat-[\w-]{20,}+"),
        ("Slack token", r"x(?:ox[abeprs]|app)-[A-Za-z0-9-]{10,}+"),
        ("Slack webhook", r"hooks\.slack\.com/services/([\w/]{20,}+)"),
        ("API key", r"hf_(?<!\whf_)[A-Za-z0-9]{30,}+"),
        ("API key", r"gsk_[A-Za-z0-9]{30,}+"),
        ("API key", r"xai-[A-Za-z0-9]{30,}+"),
        ("API key", r"npm_[A-Za-z0-9]{30,}+"),
        ("API key", r"pypi-Ag[\w-]{40,}+"),
        ("API key", r"whsec_[A-Za-z0-9]{24,}+"),
        ("API key", r"SG\.(?<![\w-]SG\.)[\w-]{20,24}\.[\w-]{40,}+"),
        ("bot token", r":(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),
        ("JSON web token", r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}+"),
        ("bearer token", r"earer(?<=[Bb]earer) ([\w.~+/-]{12,}+=*+)"),
        ("password", r"uthorization\\?[\"']?: ?\\?[\"']?(?:Basic|[Tt]oken) ([\w+/-]{12,}+=*+)"),
        ("URL password", r"://[^\s:/@\"'<>]{0,200}+:([^\s/\"'<>]{1,200})@[\w\[]"),
        ("password", r"curl [^\n]{0,200}?(?:-u|--user) ['\"]?[\w.@-]{1,100}+:([^\s'\"]{4,200}+)"),
        ("password", r"mysql[^\n]{0,200}? -p['\"]?([^\s'\"]{4,200}+)"),
    )
]
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^-]{1,10000}+(?:-(?!----))?){1,9}+"
    r"(?:-----END [A-Z ]{1,50}-----)?"
)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{16,}+=*+")
_NAME = r"pass(?:word|wd|phrase|(?<=_pass))|pwd(?<=_pwd)|secret|token|credentials?|key(?:_base)?"
_LABEL = re.compile(
    rf"(?P<name>{_NAME})(?:\\?[\"'])?\]?(?P<sign>[ \t]{{0,9}}(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,9}}| )"
)
_KEY_OWNER = re.compile(r"(api|access|secret|private|auth|account|signing|encryption|master|license)[_-]?$")
_VALUE = re.compile(r"""\\?(["'`])((?:(?!\\?\1)[^\n]){1,512}+)\\?\1|([^\s"'`\\,;<>]{1,4096}+)""")
_STAND_IN = re.compile(
    r"^[$%<{\[(*#&@!-]{1}[\w{(]*[}\])>%]|^[$<{\[(*/~.-]|^%|[{]|\$\(|\.\.\.|…|xxxx|\*\*\*|://|redacted|your[_-]|placeholder"
    r"|^(none|null|nil|true|false|undefined|string|required|optional|example|password|secret|token)$",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w{0,40}+)++[)\]}:.!]*+$"  # settings.password
    r"|[\w.:!?&*]++[(\[{]"  # get_password()
    r"|_*[a-z]++\d{0,3}(?:_[a-z]*+\d{0,3})++[)\]}:]*+$"  # user_password_2
    r"|[A-Za-z][a-z]*+(?:[A-Z][a-z]++)*+(?:\d{1,3}(?:[A-Z][a-z]++)++)?[)\]}:]*+$"  # Uint8Array
)
_NUMBERED_WORD = re.compile(r"(?:[a-z]++[-_.:])++\d{1,2}")  # as in a test: refresh-token-1
_CONSTANT = re.compile(r"[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)++$")
_ASCII_LOWER = {code: code + 32 for code in range(65, 91)}


def find_secrets(text: str) -> Iterator[Found]:
    """Yields the secrets in the text, in no order. Some may overlap."""
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            start, end = match.span(match.lastindex or 0)
            start -= match[0].startswith("k_")
            value = text[start:end]
            if not _STAND_IN.search(value) and not _is_prose(value, kind):
                yield Found(start, end, kind)
    for match in _PRIVATE_KEY.finditer(text):
        if lines := list(_KEY_LINE.finditer(text, *match.span())):
            closed = match[0].endswith("-----")
            yield Found(match.start(), match.end() if closed else lines[-1].end(), "private key")
    yield from _labelled(text)


def _is_prose(value: str, kind: str) -> bool:
    """Returns whether the match is words, as in `Bearer authentication` or `sk-learn-estimators`."""
    words = kind == "bearer token" or value.startswith("sk-")
    return words and bool(re.fullmatch(r"(?:[A-Z]?[a-z]{1,15}+[-_.]?)++|[A-Z_]++", value))


def _labelled(text: str) -> Iterator[Found]:
    """Yields the values behind a name such as `DB_PASSWORD=`, `"apiKey":` or `--token`."""
    lower = text.lower() if text.isascii() else text.translate(_ASCII_LOWER)
    if not any(word in lower for word in ("pass", "pwd", "secret", "token", "credential", "key")):
        return
    position = 0
    while label := _LABEL.search(lower, position):
        position = label.end()
        before = lower[max(0, label.start() - 20) : label.start()]
        if label["name"].startswith("key") and not _KEY_OWNER.search(before):
            continue
        if label["sign"] == " " and not re.search(r"--[a-z-]*$", before):
            continue
        if not (value := _VALUE.match(text, position)):
            continue
        start, end = value.span(2 if value[1] else 3)
        if not value[1] and before.rstrip("abcdefghijklmnopqrstuvwxyz_-").endswith(("?", "&")):
            end = start + len(value[3].partition("&")[0])  # in a URL's query
        is_password = label["name"].startswith(("pass", "pwd"))
        in_shell = (
            label["sign"] == "=" and text[label.start()].isupper() and text[label.start() + 1].isupper()
        )
        if _is_secret(text[start:end], is_password, quoted=bool(value[1]), in_shell=in_shell):
            yield Found(start, end, "password" if is_password else "secret")
            position = end
        elif end - start > 100:
            position = end - 50  # labels inside a long value must not each scan it again


def is_named_secret(name: str, value: str) -> str | None:
    """Returns the kind of secret that an argument of this name and value is, if any."""
    label = f"{name[-40:]}: "
    found = _labelled(f'{label}"{value}"') if len(value) <= 512 else ()
    return next(
        (kind for start, end, kind in found if (start, end) == (len(label) + 1, len(label) + 1 + len(value))),
        None,
    )


def _is_secret(value: str, is_password: bool, quoted: bool, in_shell: bool) -> bool:
    if len(value) < (4 if is_password else 8) or _STAND_IN.search(value) or _CONSTANT.match(value):
        return False
    if re.search(r"\s", value):
        return is_password and in_shell
    mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    random = mixed or (len(value) >= 20 and len(re.findall(r"[A-Z]{2}|[a-z][A-Z]", value)) > len(value) / 5)
    if not is_password and _NUMBERED_WORD.fullmatch(value):
        return False
    if quoted:
        return is_password or random or in_shell
    if in_shell:
        return not re.match(r"[\w.]++[(\[]|[a-z_]++(\.\w++)++\)?$", value)
    return not _CODE.match(value) and (random or (is_password and bool(re.search(r"\w[!@#$%^]", value))))
