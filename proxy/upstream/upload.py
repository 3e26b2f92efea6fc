"""A request's body on its way upstream. aiohttp's read timeout starts only once all of it is sent."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp
from aiohttp.abc import AbstractStreamWriter

_PIECE = 1 << 20


class Upload(aiohttp.Payload):
    """Raises TimeoutError when the upstream takes no more of it."""

    _autoclose = True

    def __init__(self, body: bytes | aiohttp.StreamReader, idle_seconds: float) -> None:
        super().__init__(body)
        self._size = len(body) if isinstance(body, bytes) else None
        self._idle_seconds = idle_seconds

    async def write(self, writer: AbstractStreamWriter) -> None:
        transport = writer.transport if isinstance(writer, aiohttp.http.StreamWriter) else None
        try:
            if self._size is not None and self._size <= _PIECE:
                return await self._write(writer, self._value)
            async for piece in self._pieces():
                await self._write(writer, piece)
        except BaseException:
            if transport and transport.get_write_buffer_size():
                transport.abort()  # closing would wait for ever for the rest to be taken
            raise

    async def _write(self, writer: AbstractStreamWriter, piece: bytes) -> None:
        async with asyncio.timeout(self._idle_seconds):
            await writer.write(piece)

    async def _pieces(self) -> AsyncIterator[bytes]:
        if self._size is not None:
            for start in range(0, self._size, _PIECE):
                yield self._value[start : start + _PIECE]
            return
        self._consumed = True  # so that aiohttp does not try again with what is left
        while piece := await self._value.readany():
            yield piece

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a relayed body is not text")
