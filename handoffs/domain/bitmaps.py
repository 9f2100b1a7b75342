"""Sets of small numbers, as the bits of an `int`."""

from collections.abc import Iterator


def lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def pack(bits: int) -> tuple[int, bytes]:
    """The lowest member, and the bits from there on. So a set of one takes a byte."""
    shift = lowest(bits)
    return shift, (bits >> shift).to_bytes((bits.bit_length() - shift + 7) // 8)


def unpack(shift: int, packed: bytes) -> int:
    return int.from_bytes(packed) << shift


def descending(bits: int) -> Iterator[int]:
    while bits:
        yield (highest := bits.bit_length() - 1)
        bits ^= 1 << highest
