"""What an agent's own files need, so that it always goes through one running proxy."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ....config.errors import UserError
from ....config.model import Json
from ...server.guard import KEY_HEADER
from .apis import Api
from .routes import same_host


class Addition(NamedTuple):
    place: str
    text: str


@dataclass(frozen=True)
class Proxy:
    url: str  # with its combo, if any
    key: str  # its own, where clients must show it
    upstreams: Mapping[str, str]  # by the field of their API

    @property
    def headers(self) -> dict[str, str]:
        return {KEY_HEADER: self.key} if self.key else {}

    def upstream(self, api: Api) -> str:
        if api.field not in self.upstreams:
            raise UserError(f"the proxy has no upstream for this API; start it with {api.flag}")
        return self.upstreams[api.field]

    def base_url(self, api: Api) -> str:
        self.upstream(api)
        return api.base_url(self.url)

    def leads_home(self, api: Api) -> bool:
        """Whether this API leads to its maker, so that a key or login for the maker may be sent."""
        return same_host(self.upstreams.get(api.field, ""), api.default)


def as_json(place: str, values: Json) -> Addition:
    return Addition(place, json.dumps(values, indent=2))


def as_exports(variables: Mapping[str, str]) -> Addition:
    lines = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    return Addition("your shell's profile", "\n".join(lines))
