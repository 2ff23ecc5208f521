"""The result type of a query that returns only rows and a summary."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class TabularResult:
    """`rows` is for standard output, and the lines of `summary` are for standard error."""

    rows: list[dict[str, Any]]
    summary: str

    def __repr__(self) -> str:
        return self.summary
