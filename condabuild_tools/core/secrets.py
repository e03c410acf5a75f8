"""Recognises secrets, so that they can be masked in output and found in packages."""

import os
import re
from collections.abc import Mapping

MASK = "********"
# A shorter value would match ordinary text.
MIN_SECRET_LENGTH = 6
_MIN_TOKEN_LENGTH = 20

_SECRET_NAME = re.compile(
    r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|PAT)(_|$)"
    r"|(API|ACCESS|PRIVATE|SIGNING|DEPLOY|SSH|LICENSE)_KEY|(TOKEN|PASSWORD)$",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(FILE|PATH|DIR|URL)$", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s:]*:[^/@\s]+(?=@)|(?<=/t/)[\w-]{16,}(?=/)")
# In JSON and YAML a backslash may stand for the end of the line.
_USER_INFO = re.compile(r"""(?:(?<=http://)|(?<=https://)|(?<=ftp://))[^/\\\s"'<>]+@""")
# As a signed link or a forge's download has: ?private_token=..., &X-Amz-Signature=...
_IN_QUERY = re.compile(
    r"([?&](?:[\w-]{0,32}(?:token|secret|passw(?:or)?d|signature|sig|(?:api|access)key|credentials?)"
    r"|(?:[\w-]{0,32}[_-])?(?:key|auth|authorization|jwt|pass))=)([\w%.~+/=:@!*-]+)",
    re.IGNORECASE,
)
# As in POSTGRES_PASSWORD=postgres on a CI runner: masking it would mangle names and paths.
_ORDINARY_WORD = re.compile(r"[A-Za-z]{1,11}")
_declared: set[str] = set()
_withheld: set[str] = set()


def declare_secret(variable: str) -> None:
    """Treat a variable as a secret whatever its name, because a config file or a recipe uses it."""
    _declared.add(variable)


def withhold_secret(variable: str) -> None:
    """Keep a variable even from a recipe that asks for it."""
    _withheld.add(variable)


def is_withheld(variable: str) -> bool:
    return variable in _withheld


def is_secret(variable: str) -> bool:
    if variable in _declared:
        return True
    return bool(_SECRET_NAME.search(variable)) and not _NAMES_A_PLACE.search(variable)


def secrets_in(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if len(value) >= MIN_SECRET_LENGTH
        and is_secret(name)
        and (name in _declared or not _ORDINARY_WORD.fullmatch(value))
    }


def secret_pins(pins: Mapping[str, object]) -> dict[str, str]:
    """By a description, the values of pins that are named like a secret and are not like a version."""
    values = (
        (key, str(each))
        for key, given in pins.items()
        if is_secret(key) and isinstance(given, list)
        for each in given
    )
    return {
        f"the pin `{key}`": value for key, value in values if re.fullmatch(r"(?![<>=!~]*\d+\.)\S{12,}", value)
    }


def mask(text: str, secrets: Mapping[str, str] | None = None) -> str:
    """Hide secrets (by default those of this process's environment) and credentials in URLs."""
    values = (secrets_in(os.environ) if secrets is None else secrets).values()
    # Logs are masked line by line, so each line of a key file counts as well.
    parts = {part for value in values for part in (value, *value.splitlines())}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= MIN_SECRET_LENGTH:
            text = text.replace(part, MASK)
    return _URL_CREDENTIALS.sub(MASK, text)


def without_credentials(text: str) -> str:
    """Take the user name and password out of each web URL in the text. A token may stand for either."""
    return _USER_INFO.sub("", text)


def for_the_public(text: str) -> str:
    """Take the credentials out of each URL in the text, and the tokens out of its query."""
    return _IN_QUERY.sub(r"\1", without_credentials(text))


def credentials_in(url: str) -> dict[str, str]:
    """By a description, the parts of a URL that no package may hold."""
    in_query = {name: value for name, value in _IN_QUERY.findall(url) if len(value) >= MIN_SECRET_LENGTH}
    tokens = {
        f"`{name[1:-1]}` in {for_the_public(url)}": name[1:] + value for name, value in in_query.items()
    }
    return tokens | _password_in(url)


def _password_in(url: str) -> dict[str, str]:
    found = _USER_INFO.search(url)
    if not found:
        return {}
    public, password = for_the_public(url), found[0].removesuffix("@").rpartition(":")[2]
    has_password = ":" in found[0]
    # A user's name with no password is no secret, unless it is as long as a token.
    if not has_password and (len(password) < _MIN_TOKEN_LENGTH or password in public):
        return {}
    is_common = len(password) < MIN_SECRET_LENGTH or _ORDINARY_WORD.fullmatch(password) or password in public
    return {f"the password for {public}": f"://{found[0]}" if is_common else password}


def mask_data(data: object, secrets: Mapping[str, str] | None = None) -> object:
    """`mask` for every text in plain data, before JSON escapes could disguise a secret."""
    secrets = secrets_in(os.environ) if secrets is None else secrets
    if isinstance(data, dict):
        return {key: mask_data(value, secrets) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask_data(value, secrets) for value in data]
    return mask(data, secrets) if isinstance(data, str) else data
