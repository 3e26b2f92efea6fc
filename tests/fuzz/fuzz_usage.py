"""The usage reader never raises, and its result does not depend on where a reply is split.

With atheris and tersely installed: python tests/fuzz/fuzz_usage.py -max_total_time=90
"""

import gzip
import sys

import atheris

with atheris.instrument_imports(include=["tersely"]):
    from tersely.proxy.protocols import MESSAGES

WORDS = [b'"usage":', b'"usage" : {', b'"prompt_tokens":', b'"input_tokens":', b'"output_tokens":', b"12,", b"0}"]
WORDS += [b'"cache_read_input_tokens":', b'"input_tokens_details":{', b'"cached_tokens":', b"x" * 1400, b"[" * 600]


def usage_of(reply, size, encoding=""):
    reader = MESSAGES.usage_reader({"Content-Encoding": encoding})
    for start in range(0, len(reply), size):
        reader.feed(reply[start : start + size])
    return reader.usage()


def check(data):
    size = data[0] + 1 if data else 1
    reply = b"".join(WORDS[byte % len(WORDS)] if byte > 160 else bytes([byte]) for byte in data[1:])
    whole = usage_of(reply, len(reply) + 1)
    assert usage_of(reply, size) == usage_of(gzip.compress(reply), size, "gzip") == whole
    assert whole is None or all(min(part[:5]) >= 0 for part in (whole, *whole.besides))
    for encoding in ("gzip", "br", "zstd"):
        usage_of(data[1:], size, encoding)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
