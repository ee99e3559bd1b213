"""A check of several keys together says which one is at fault, so that its line can be named."""

from collections.abc import Iterator
from contextlib import contextmanager


class Misfit(ValueError):
    def __init__(self, message: str, *key: int | str) -> None:
        """`key` is within the table that is being checked."""
        super().__init__(message)
        self.key = key


@contextmanager
def blaming(*key: int | str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Misfit(str(error), *key) from error
