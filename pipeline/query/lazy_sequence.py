"""A sequence whose items are computed on access, so that a long result need not be in memory at once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any


class LazySequence[T](Sequence[T]):
    """The result of `function` for each of `arguments`. It is not cached, and a slice is lazy too."""

    def __init__(self, function: Callable[[Any], T], arguments: Sequence[Any]) -> None:
        self._function, self._arguments = function, arguments

    def __len__(self) -> int:
        return len(self._arguments)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazySequence(self._function, self._arguments[index])
        return self._function(self._arguments[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._function, self._arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
