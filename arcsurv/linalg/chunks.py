"""Work on a large matrix a piece at a time."""

from collections.abc import Iterator
from math import isqrt

IN_CACHE = 2**17  # numbers: a megabyte, which stays in the processor's cache
IN_MEMORY = 2**21  # numbers: enough for a matrix product to run at full speed


def chunks(count: int, length: int, numbers: int = IN_CACHE, least: int = 1) -> Iterator[slice]:
    """Slices that cover `count` rows or columns of some `length`, in order.

    Each holds about so many `numbers`, but no fewer rows or columns than `least`.
    """
    step = max(numbers // max(length, 1), least, 1)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def tiles(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of pieces that fit in the cache, as nearly square as they can be."""
    height, width = shape
    for columns in chunks(width, height, least=isqrt(IN_CACHE)):
        yield from ((rows, columns) for rows in chunks(height, columns.stop - columns.start))
