"""A request's body on its way upstream. aiohttp's read timeout starts only once all of it is sent."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp
from aiohttp.abc import AbstractStreamWriter

_PIECE = 1 << 20


class Upload(aiohttp.Payload):
    """Raises TimeoutError when the upstream takes no more of it."""

    def __init__(self, body: bytes | aiohttp.StreamReader, idle_seconds: float) -> None:
        super().__init__(body)
        self.body = body
        self.idle_seconds = idle_seconds
        self.was_streamed = False

    @property
    def size(self) -> int | None:
        return len(self.body) if isinstance(self.body, bytes) else None

    @property
    def autoclose(self) -> bool:
        return True

    @property
    def consumed(self) -> bool:
        """So that aiohttp does not try again with what is left of a stream."""
        return self.was_streamed

    async def write(self, writer: AbstractStreamWriter) -> None:
        transport = writer.transport if isinstance(writer, aiohttp.http.StreamWriter) else None
        try:
            if isinstance(self.body, bytes) and len(self.body) <= _PIECE:
                return await self._write(writer, self.body)
            async for piece in self._pieces():
                await self._write(writer, piece)
        except BaseException:
            if transport and transport.get_write_buffer_size():
                transport.abort()  # closing would wait for ever for the rest to be taken
            raise

    async def _write(self, writer: AbstractStreamWriter, piece: bytes) -> None:
        async with asyncio.timeout(self.idle_seconds):
            await writer.write(piece)

    async def _pieces(self) -> AsyncIterator[bytes]:
        if isinstance(self.body, bytes):
            for start in range(0, len(self.body), _PIECE):
                yield self.body[start : start + _PIECE]
            return
        self.was_streamed = True
        while piece := await self.body.readany():
            yield piece

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a relayed body is not text")
