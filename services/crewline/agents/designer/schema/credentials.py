"""Which columns may hold a credential, going by names.

A column that is hidden by mistake costs one line in the spec, and one that is served by mistake is a leak. So a
doubtful column is hidden. A hidden primary key costs its table the page, so a key must plainly be a credential.
"""

import re

from crewline.agents.designer.schema.conventions import subject
from crewline.agents.designer.schema.database import SqlColumn, SqlTable
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import names


def _words(*patterns: str) -> re.Pattern[str]:
    """Matches a name that has one of these as a whole word or words, also in the plural or with a number."""
    return re.compile(rf"(^|_)({'|'.join(patterns)})(s|\d+)?(_|$)")


_CREDENTIAL = _words(
    r"[a-z]*(password|passwd|passphrase|secret(?!ar|ion)|apikey|token(?!i[sz]))[a-z]*",
    r"(user|admin|login|db|smtp|ftp)?(pwd|pass|pw|pswd|psw)(hash|salt)?|passcode|salt|credential|jwt|bearer",
    r"[th]?otp|pin(_?code)?|cvv|cvc|psk|mnemonic|(seed|recovery)_phrase|code_verifier",
    r"(api|private|priv|access|auth|activation|encryption|signing|session|licen[cs]e|reset|master|app|client"
    r"|consumer|recovery|security|ssh|deploy|confirmation|verification|stream|webhook|host"
    r"|login|invit(e|ation))_?key",
    r"(recovery|backup|scratch|reset|verification|verify|activation|confirm(ation)?|auth(orization)?|security"
    r"|access|remember|invit(e|ation)|login|unlock|device|sms)_?code",
    r"security_(answer|stamp)|session_data|snmp_community",
    # "Password" in other languages, as `names.identifier` spells it.
    r"parol|mi_ma|passwort|kennwort|senha|contrasena|mot_de_passe|mdp|haslo|heslo|wachtwoord|sifre|sekret",
)
_DOUBTFUL = _words(
    r"hash|hashed|digest|encrypted|crypted|ciphertext|hmac|nonce|cookie|passkey|pkey|keystore|keypair|pem",
    r"n?2_?fa|two_?fa|tfa|mfa|two_?factor|authenticator|authorization|clave|klyuch",
    r"(?!(com|by|over|under|sur|tres)pass)[a-z]+(pass|pwd)|auth$|(php_?)?sess(ion)?_?id",
    r"dsn|conn(ection)?_?(string|str|url|uri)|(database|db|jdbc|redis|amqp|broker|smtp|webhook)_(url|uri)",
    r"(reset|magic|login|invit(e|ation))_(link|url)|(credit_?card|card|cc)_?(number|num|no)",
)
_SOME_KEY = re.compile(r".+keys?(_?\d+|_(data|value|secret|enc|b64|base64|hex|json))?")
# Keys that find or order something, and open nothing.
_LOOKUP_KEY = _words(
    r"(public|pub|publishable|primary|foreign|natural|surrogate|business|unique|sort(ing)?|order|partition|shard"
    r"|routing|group(ing)?|row|cache|lookup|search|index|idempotency|dedup\w*|meta|option|setting|config"
    r"|preference|property|attribute|field|param(eter)?|translation|i18n|locale|lang(uage)?|message|template"
    r"|feature|flag|permission|role|event|metric|storage|object|s3|file|blob|image|avatar|url|path|slug|name"
    r"|project|issue|item|parent|category|type|status|date|time|music(al)?|song|short(cut)?|hot"
    r"|title|description|action|lock|class|plugin|rule|component|context|prop|mon|don|tur|turn|hoc|joc|whis)s?_?key"
)
_ABOUT_A_CREDENTIAL = re.compile(
    r".*_(type|kind|name|label|title|description|status|state|algo(rithm)?|method|provider|format|policy|scopes?"
    r"|at|on|by|date|time|expires|expiry|expiration|enabled|required|count|length|version|symbol)"
)
_NUMERIC = re.compile(
    r"(.*_)?(pin(_?code)?|[th]?otp(_code)?|passcode|password|cvv|cvc|salt"
    r"|(verification|verify|confirmation|activation|reset|security|access|auth|login|sms|2_?fa|mfa|two_factor)_code)"
)
# A table of credentials, and what such a table calls them.
_STORE = re.compile(
    r"(.*_)?(api|(api_?|crypto)?keys?|(auth)?tokens?|secrets?|credentials?|passwords?|password_[a-z]+"
    r"|[th]?otps?|(otp|verification|recovery|backup|reset|auth|authorization|invite)_codes?|invit(e|ation)s?)"
)
_STORED = {"key", "key_value", "value", "content", "code"}
_SESSIONS = re.compile(r"(.*_)?sessions?")
_SESSION_ID = re.compile(r"(php_?)?sess(ion)?(_?id)?")
# What tells a table of sign-ins from one of yoga classes.
_SIGN_IN = re.compile(
    r"(sess(ion)?_)?(expir.*|data|payload|vars|lifetime|ip(_?addr(ess)?)?|user_?agent)|sess|.*_expires(_at)?"
    r"|last_(activity|access\w*|seen\w*)"
)
_TEXTS = ("string", "text", "json", "uuid")


class Credentials:
    """Knows the other tables of a dump, since a column that only points at one of their rows is no credential."""

    def __init__(self, tables: list[SqlTable]) -> None:
        self._has_sign_ins = any(map(_holds_sign_ins, tables))
        # For `yoga_sessions`, both `yoga_session` and `session`.
        self._subjects = {x for table in tables for x in (subject(table), subject(table).rpartition("_")[2])}
        keys = (key.columns for table in tables for key in table.of_kind("primary"))
        self._key_names = {names.identifier(x[0]) for x in keys if len(x) == 1}

    def mark(self, draft: TableDraft) -> None:
        """Once the primary key is known. A reference holds no secret of its own."""
        referring = draft.table.foreign_key_columns()
        for column, settings in draft.fields.items():
            if column.auto or column in referring:
                continue
            if self._is_secret(column, draft):
                settings["secret"] = True
                draft.assume("secret, so never shown or exported", column.name)
            elif settings["type"] == "binary":
                draft.assume("binary, so kept in the database and not shown", column.name)

    def _is_secret(self, column: SqlColumn, draft: TableDraft) -> bool:
        name, kind = names.identifier(column.name), draft.fields[column]["type"]
        is_key, is_store = column in draft.primary_key, _STORE.fullmatch(names.identifier(draft.table.name))
        if kind == "integer":
            return not is_key and bool(_NUMERIC.fullmatch(name) or (is_store and name == "code"))
        if kind not in _TEXTS or _ABOUT_A_CREDENTIAL.fullmatch(name):
            return False
        if is_store and name in _STORED:
            return True
        if draft.primary_key == [column] and _holds_sign_ins(draft.table):
            # The key is the cookie, unless another column holds that.
            others = (names.identifier(x.name) for x in draft.fields if x is not column)
            return not any(re.search("token|secret|hash|digest", x) and "csrf" not in x for x in others)
        if _SESSION_ID.fullmatch(name) and self._has_sign_ins:
            return True
        stem, _, last = name.rpartition("_")
        if last in ("id", "uuid") and (is_key or kind == "uuid" or stem in self._subjects):
            return False
        if _CREDENTIAL.search(name):
            return True
        # A key that is a hash names its content, as a commit's does.
        if is_key or name in self._key_names:
            return False
        return bool(_DOUBTFUL.search(name) or (_SOME_KEY.fullmatch(name) and not _LOOKUP_KEY.search(name)))


def _holds_sign_ins(table: SqlTable) -> bool:
    columns = (names.identifier(x.name) for x in table.columns)
    return bool(_SESSIONS.fullmatch(names.identifier(table.name))) and any(map(_SIGN_IN.fullmatch, columns))
