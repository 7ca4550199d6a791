"""Attributes that results hand out as copies."""

from copy import deepcopy
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Copied(Generic[Value]):
    """An array or table that is copied when it is read, so that no edit changes a later result."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, holder: object, owner: type | None = None) -> Value:
        value: Any = self if holder is None else deepcopy(vars(holder)[self._name])
        return value

    def __set__(self, holder: object, value: Value) -> None:
        vars(holder)[self._name] = value
