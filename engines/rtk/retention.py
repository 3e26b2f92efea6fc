"""Prepares the original of a shortened result for keeping: redacted, then cut to size. Storing it is the caller's."""

import hashlib

from ...config.regex import compiled
from ...filters.terminal import strip_escapes
from ..model.raw_output import RawOutput

_SECRET_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|[_.-]pass|[_.;-]pwd|[_-]pw|credentials?|_auth|apikey|secretkey"
    r"|(?:api|access|private|account|signing|encryption|master|license|app|auth)[_-]?key|(?-i:_KEY|_SALT|PGPASS))"
)
_SECRET_NAME = rf"{_SECRET_WORD}(?:\d+|[_-]\w+)?"  # as in SLACK_TOKEN_PROD and PASSWORD_2
_ASSIGNED = rf"""{_SECRET_NAME}["']?[ \t]*(?:=>|:=|[:=])"""
_VALUE = r"""(?:"[^"\n]+"|'[^'\n]+'|[^\s"'-]\S*)"""  # of an option
_START = r"(\\[nrt]|\b)"  # of a word, also after a line break that is spelt out in JSON
# Where a pattern has a group, that much of the match stays.
_SECRETS = (
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----|\z)",
    r"""(?i)(\bauthorization\\?["']?\s?[:=]\s?\\?["']?(?:basic|bearer|token) +)[^\s"'\\]+""",
    r"(?i)(\bbearer +)[\w.~+/=-]{8,}",
    r"(\bBasic +)[A-Za-z0-9+/]{6,}(?:=+|[0-9+/A-Z][A-Za-z0-9+/]*=*)",
    rf"{_START}(?:(?:sk|pk|rk)[-_][\w-]{{16,}}|AIza[\w-]{{30,}}|(?:npm|hf)_\w{{30,}}|glpat-[\w-]{{16,}})",
    rf"{_START}(?:(?:xox[a-z]|xapp)-[\w-]{{8,}}|hooks\.slack\.com/services/[\w/]+)",
    rf"{_START}(?:(?:gh[pousr]|github_pat)_\w{{16,}}|(?:AKIA|ASIA)[A-Z0-9]{{16}}\b)",
    rf"{_START}(?:pypi-Ag|whsec_|shp(?:at|ss)_|do[opr]_v1_|dckr_pat_|hvs\.|ya29\.|SG\.|AGE-SECRET-KEY-)[\w.-]{{16,}}",
    rf"{_START}eyJ[\w-]{{4,}}\.[\w-]{{4,}}\.[\w-]*",
    r"(://[^\s/:@\[]*:)(?:[^\s/]+|\d*[^\s\d/@][^\s@]{0,200})(@)",
    rf"""(?i)({_SECRET_NAME}\\"[ \t]*:[ \t]*\\")[^"\n]*?(\\")""",
    rf"""(?i)({_ASSIGNED}[ \t]*)\[\s*["'][^\]]{{0,1000}}\]?""",  # a list
    rf"(?i)({_ASSIGNED} +)[|>][+-]?\r?(?:\n[ \t].*)+",  # a YAML block
    rf"""(?i)({_ASSIGNED}\s*[bru]?")(?:[^"\\\n]|\\.)+""",
    rf"""(?i)({_ASSIGNED}\s*[bru]?')[^'\n]+""",
    rf"""(?im)(^[ \t-]*[\w.-]*{_SECRET_NAME}: +)[^\s"'][^\r\n]*""",  # a phrase
    rf"""(?i)({_ASSIGNED}[ \t]*)[^\s"':][^\s"']*""",
    r"""(?i)((?:\b(?:pass|pwd|auth)"[ \t]*:[ \t]*"|[?&](?:sig|signature|key|x-amz-signature)=))[^\s"&]+""",
    r"""(?i)(\b(?:set-)?cookie\\?["']?[ \t]*:[ \t]*\\?["']?)[^\r\n"']+""",
    rf"(?i)(\s-[\w-]*{_SECRET_NAME}[ \t]+|\bENV \w*{_SECRET_NAME} +){_VALUE}",
    r"""(\s(?:-[A-Za-z]*[uU]|--user|--proxy-user)[ =]?["']?[^\s:"']*:)[^\s"']+""",
    rf"(\b(?:(?:mysql|mariadb)\w* .*?-p|(?:sshpass|login|mongo\w*) (?:.*? )?-p ?|redis-cli (?:.*? )?-a )){_VALUE}",
    rf"(?i)(<[\w:.-]*{_SECRET_NAME}(?: [^<>]*)?>\s*)(?:<!\[CDATA\[.*?\]\]>|[^<\s][^<]*)(</)",
    rf"""(?i)(\b(?:name|key)"?[:=] ?"?[\w.-]*{_SECRET_NAME}"?,?\s+"?value"?[:=] ?){_VALUE}""",
    r"(?i)(\b(?:identified by|password) ')[^'\n]+",
    r"(\blogin \S+\s+password )\S+",  # .netrc
)
_MASK = b"[REDACTED]"


def retained(text: str, max_bytes: int) -> RawOutput:
    shown = content = strip_escapes(text).encode(errors="replace")  # colour codes would hide a secret's shape
    for pattern in _SECRETS:
        content = compiled(pattern).sub(lambda found: _MASK.join([*found.groups(), b"", b""][:2]), content)
    if not (redacted := content != shown):
        content = text.encode(errors="replace")
    kept = content[:max_bytes].decode(errors="ignore").encode()
    return RawOutput(kept, hashlib.sha256(kept).hexdigest(), redacted, whole=len(content) <= max_bytes)
