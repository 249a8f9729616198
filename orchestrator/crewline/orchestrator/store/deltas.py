"""One text as its difference from another, by Zstandard."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DeltaError = zstd.ZstdError


def make(text: bytes, base: bytes) -> bytes:
    options: dict[int, int] = {
        # With these two, a match is found anywhere in the base, as `zstd --patch-from` finds it.
        zstd.CompressionParameter.enable_long_distance_matching: 1,
        zstd.CompressionParameter.window_log: max(10, (len(text) + len(base)).bit_length()),
        zstd.CompressionParameter.checksum_flag: 1,
    }
    return zstd.compress(text, options=options, zstd_dict=_prefix(base))


def apply(delta: bytes, base: bytes) -> bytes:
    return zstd.decompress(delta, zstd_dict=_prefix(base))


def _prefix(base: bytes) -> tuple[zstd.ZstdDict, int]:
    # A dictionary must have at least 8 bytes.
    return zstd.ZstdDict(base.ljust(8), is_raw=True).as_prefix
