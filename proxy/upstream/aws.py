"""Signs requests with this machine's AWS credentials. A client's own signature covers our host and its own body."""

import asyncio
import re
from typing import Any

from multidict import CIMultiDict

from ...config.errors import InvalidInput, Refusal

CLIENTS_HEADERS = ("x-amz-date", "x-amz-security-token", "x-amz-content-sha256")
_REGION_IN_HOST = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)")
_REGION_IN_SIGNATURE = re.compile(r"Credential=[^/]+/\d+/([a-z0-9-]+)/")


def is_signed(authorization: str) -> bool:
    return authorization.startswith("AWS4-")


class Signer:
    def __init__(self) -> None:
        try:
            from botocore.session import Session
        except ModuleNotFoundError as error:
            raise InvalidInput("bedrockSign is set: install tersely with its `bedrock` extra, or unset it") from error
        self._session: Any = Session()

    async def sign(
        self, method: str, url: str, headers: CIMultiDict[str], body: bytes, service: str, given: str
    ) -> None:
        """In a thread, since renewing credentials may run a program or call a service."""
        headers.update(await asyncio.to_thread(self._signature, method, url, body, service, given))

    def _signature(self, method: str, url: str, body: bytes, service: str, given: str) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        found = _REGION_IN_HOST.search(url.split("/")[2]) or _REGION_IN_SIGNATURE.search(given)
        request = AWSRequest(method, url, data=body)
        try:
            region = found[1] if found else self._session.get_config_variable("region")
            if not (region and (credentials := self._session.get_credentials())):
                raise Refusal(
                    502, f"tersely cannot sign for Bedrock: it finds no AWS {'credentials' if region else 'region'}"
                )
            SigV4Auth(credentials.get_frozen_credentials(), service, region).add_auth(request)
        except (BotoCoreError, ClientError) as error:
            raise Refusal(502, f"tersely cannot sign for Bedrock: {type(error).__name__}") from error
        return dict(request.headers.items())
