"""Whether each upstream answers. No key is sent."""

import asyncio
from dataclasses import replace

import aiohttp
from multidict import CIMultiDict

from ....config.errors import UserError
from ....config.options import Startup, Upstream
from ...server.health import RunningProxy
from ...upstream.aws import Signer
from ...upstream.client import UPSTREAM_ERRORS
from ...upstream.connections import client_session
from ...upstream.routing import Destination, Router
from ..wrap.apis import BEDROCK, CODE_ASSIST, GEMINI
from .findings import Finding

_WAIT = aiohttp.ClientTimeout(total=5)
_OFTEN_UNUSED = (GEMINI.default, CODE_ASSIST.default)


async def upstream_findings(startup: Startup, proxy: RunningProxy) -> list[Finding]:
    options = startup.options
    urls = [*proxy.upstreams.values(), *(upstream.url for upstream in options.upstreams.values())]
    named = options.model_copy(update={"upstreams": options.upstreams | {url: Upstream(url=url) for url in urls}})
    destinations = Router(replace(startup, options=named)).named
    async with client_session(startup) as session:
        findings = await asyncio.gather(*(_answers(session, destinations[url], startup) for url in dict.fromkeys(urls)))
    return [*findings, *([await _can_sign(proxy.upstreams.get(BEDROCK.field, ""))] if options.bedrock_sign else [])]


async def _answers(session: aiohttp.ClientSession, destination: Destination, startup: Startup) -> Finding:
    base = destination.base
    try:
        async with session.get(
            f"{base}/models", proxy=destination.proxy, timeout=_WAIT, allow_redirects=False
        ) as reply:
            return "ok" if reply.status < 500 else "FAIL", "upstream", f"{base} answers ({reply.status}, without a key)"
    except UPSTREAM_ERRORS as error:
        is_default = base in _OFTEN_UNUSED and not (
            startup.options.gemini_upstream or startup.options.code_assist_upstream
        )
        problem = f"{base} does not answer: {str(error) or type(error).__name__}"
        return "note" if is_default else "FAIL", "upstream", problem


async def _can_sign(url: str) -> Finding:
    try:
        if not url:
            raise UserError(f"bedrockSign is set, but there is no {BEDROCK.flag}")
        await Signer().sign("GET", url, CIMultiDict(), b"", "bedrock", "")
    except UserError as error:
        return "FAIL", "upstream", str(error)
    return "ok", "upstream", "there are AWS credentials to sign with"
