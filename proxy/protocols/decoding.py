"""Content encodings, decoded under a limit so that a small body cannot become a huge one."""

import zlib
from collections.abc import Callable
from compression import zstd
from typing import Any

import brotli

_SLICE = 1 << 16  # the end of a member copies what follows it, so input is fed in slices
_MOST_MEMBERS = 4096


class Undecodable(ValueError):
    pass


class _Brotli:
    """Brotli with the interface of the others. It has no members: bytes after its end are an error."""

    unused_data = b""

    def __init__(self) -> None:
        self._decompressor = brotli.Decompressor()

    def decompress(self, data: bytes, most: int) -> bytes:
        return self._decompressor.process(data, output_buffer_limit=most)

    @property
    def eof(self) -> bool:
        return self._decompressor.is_finished()


def _zlib() -> Any:
    return zlib.decompressobj(zlib.MAX_WBITS | 32)


_CODINGS = {"gzip": _zlib, "x-gzip": _zlib, "deflate": _zlib, "br": _Brotli, "zstd": zstd.ZstdDecompressor}


def is_plain(encoding: str) -> bool:
    return not encoding or encoding.lower() == "identity"


class Decoder:
    def __init__(self, new_member: Callable[[], Any]) -> None:
        self._new_member = new_member
        self._member = new_member()

    @property
    def complete(self) -> bool:
        return self._member.eof

    def decode(self, data: bytes, most: int) -> bytes:
        """The decoding of the next bytes. OverflowError if it is longer than `most`."""
        pieces, members = [], 0
        for start in range(0, len(data), _SLICE):
            rest = data[start : start + _SLICE]
            while rest:
                if self._member.eof:
                    self._member, members = self._new_member(), members + 1
                if members > _MOST_MEMBERS:
                    raise Undecodable("too many members")
                try:
                    pieces.append(self._member.decompress(rest, most + 1))
                except (zlib.error, brotli.error, zstd.ZstdError) as error:
                    raise Undecodable(str(error)) from error
                if (most := most - len(pieces[-1])) < 0:
                    raise OverflowError
                rest = self._member.unused_data
        return b"".join(pieces)


def decoder_for(encoding: str) -> Decoder | None:
    new_member = _CODINGS.get(encoding.strip().lower())
    return Decoder(new_member) if new_member else None


def decoded(body: bytes, encoding: str, most: int) -> bytes | None:
    """None unless every byte decodes and nothing is missing. OverflowError past `most`."""
    if not (decoder := decoder_for(encoding)):
        return None
    try:
        plain = decoder.decode(body, most)
    except Undecodable:
        return None
    return plain if decoder.complete else None
