"""What a secret looks like, and what only stands in for one."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Literal

from detect_secrets.plugins import (
    aws,
    azure_storage_key,
    discord,
    github_token,
    gitlab_token,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
)
from detect_secrets.plugins.base import RegexBasedDetector

# Only the detectors' patterns are used. Their own scan would send what it finds to the issuer to verify it.
_DETECTORS: dict[str, RegexBasedDetector] = {
    "An AWS key": aws.AWSKeyDetector(),
    "An Azure storage key": azure_storage_key.AzureStorageKeyDetector(),
    "A Discord token": discord.DiscordBotTokenDetector(),
    "A GitHub token": github_token.GitHubTokenDetector(),
    "A GitLab token": gitlab_token.GitLabTokenDetector(),
    "A PyPI token": pypi_token.PypiTokenDetector(),
    "A SendGrid key": sendgrid.SendGridDetector(),
    "A Slack token": slack.SlackDetector(),
    "A Square secret": square_oauth.SquareOAuthDetector(),
    "A Stripe key": stripe.StripeDetector(),
}
_NEWER = {
    "A GitHub token": r"github_pat_\w{82}",
    "A Google API key": r"AIza[\w-]{35}(?![\w-])",
    "A Hugging Face token": r"hf_[A-Za-z]{34}\b",
    "An Anthropic key": r"sk-ant-[a-z]+\d\d-[\w-]{80}",
    "An npm token": r"npm_[A-Za-z\d]{36}\b",
    "An OpenAI key": r"sk-[\w-]{20,120}T3BlbkFJ[\w-]{20}",
    "A Telegram token": r"\d{8,10}:AA[\w-]{33}(?![\w-])",
}
TOKENS: list[tuple[str, re.Pattern[str]]] = [
    *((what, pattern) for what, detector in _DETECTORS.items() for pattern in detector.denylist),
    *((what, re.compile(pattern)) for what, pattern in _NEWER.items()),
]
# With its body: the first line alone is in every program that reads keys.
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\"',+]|\\[nr]|b(?=[\"'])|[\w-]{1,20}: [^\n]{1,80}\n){1,80}[A-Za-z\d+/]{40}"
)
# As Django, Werkzeug and crypt(3) store them.
PASSWORD_HASH = re.compile(r"(\$(2[aby]|[56y])|\$?(argon2|bcrypt|pbkdf2|scrypt)[\w:-]*)\$")
URL_PASSWORD = re.compile(r"://([^\s:/@\"'<>]{0,100}):([^\s/@\"'<>]{3,200})@([\w.-]+)")

_PLACEHOLDER = re.compile(
    r"example|sample|dummy|fake|placeholder|change.?(me|this|it)|replace|your|redacted|not.?(a.?)?(real|secret)|x{4}"
    r"|(^|[^a-z])(test|testing|dev|todo|foo|bar)([^a-z\d]|$)"
    r"|^(my.?)?(pass(w(or)?d)?|pwd|secret|token|string)$",
    re.IGNORECASE,
)
# A variable, a template's field, a path, an address, or a word that says that there is no value.
_NO_VALUE = re.compile(
    r"\*\*\*|\.\.\.|…|^\$\$?(\(|[a-z_]+$)|^%\w+%$|^[<{\[].*[>}\]]$|^[*&!][a-z_]+$|\{\w*\}|\$\{|\{\{|%\(|%s|^(\.{0,2}|~)/[a-z._]+(/|$)|://"
    r"|^(none|null|true|false|required|optional|bearer|basic|hidden|unset|disabled)?$",
    re.IGNORECASE,
)
# The name of a setting, a header, a field or a class, as in PASSWORD = "auth.password".
_IDENTIFIER = re.compile(
    r"[_:-]*[A-Za-z]+\d?([_.:/-]+[A-Za-z]+\d{0,3})+[_:]*|[a-z]{2,}([A-Z][a-z]{2,})+|([A-Z][a-z]{2,}){2,}|[A-Z]+"
)


def is_no_value(value: str) -> bool:
    return bool(_NO_VALUE.search(value))


def is_placeholder(value: str) -> bool:
    """A value that its writer expects to be replaced."""
    return bool(_PLACEHOLDER.search(value)) or len(value) < 4 or len(set(value)) < 3


def reads_as_text(value: str) -> bool:
    """Words, or the name of something else."""
    return bool(re.search(r"\s", value)) or (
        strength(value) != "random" and bool(_IDENTIFIER.fullmatch(value))
    )


def strength(value: str) -> Literal["random", "mixed", "word"]:
    """A machine's key changes between digits, capitals, small letters and signs far more often than words do."""
    kinds = ["9" if x.isdigit() else "A" if x.isupper() else "a" if x.isalpha() else "-" for x in value]
    changes = sum(a != b and (a, b) != ("A", "a") and "-" not in (a, b) for a, b in pairwise(kinds))
    is_code = re.search(r"\\[a-zA-Z]|\(\?|\[\^|[aA]-[zZ]|0-9", value)
    if len(value) >= 16 and changes >= max(4, len(value) / 7) and "9" in kinds and not is_code:
        return "random"
    return "mixed" if "9" in kinds and {"a", "A"} & set(kinds) and len(value) >= 6 and not is_code else "word"
