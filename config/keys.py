"""The proxy's own keys. The admin key is the configured one, or one that is generated into the data folder."""

import contextlib
import hmac
import secrets

from .errors import InvalidInput
from .files import write_atomically
from .options import Options
from .regex import encoded


def admin_key(options: Options) -> str:
    if options.admin_key:
        return options.admin_key.get_secret_value()
    path = options.data_dir / "admin-key"
    if not path.exists():
        with contextlib.suppress(FileExistsError):
            write_atomically(path, secrets.token_urlsafe(32).encode() + b"\n", overwrite=False)
    if not (key := path.read_text("utf-8-sig").strip()):
        raise InvalidInput(f"{path} is empty; delete it to have a new key made")
    return key


class OwnKeys:
    """The keys that guard the proxy. They never go upstream."""

    def __init__(self, options: Options) -> None:
        self.admin = admin_key(options)
        self.api = options.api_key.get_secret_value() if options.api_key else ""

    def is_admin(self, given: str) -> bool:
        return hmac.compare_digest(encoded(given), encoded(self.admin))

    def is_api(self, given: str) -> bool:
        return bool(self.api) and hmac.compare_digest(encoded(given), encoded(self.api))

    def holds(self, given: str) -> bool:
        return self.is_admin(given) or self.is_api(given)
