"""Which rows and columns a fit used."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Record:
    """``missing`` counts values by column; ``set_aside`` gives the reason for each column."""

    n_rows: int
    n_left_out: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "Record") -> "Record":
        missing = dict(Counter(self.missing) + Counter(other.missing))
        n_left_out, set_aside = self.n_left_out + other.n_left_out, self.set_aside | other.set_aside
        return Record(self.n_rows + other.n_rows, n_left_out, missing, set_aside)

    def notes(self) -> list[str]:
        """A sentence for the rows that were left out, and one for the columns."""
        notes = []
        if self.n_left_out:
            worst = sorted(self.missing.items(), key=lambda item: -item[1])
            columns = _few([f"{name!r} ({count:,})" for name, count in worst])
            rows = "1 row was" if self.n_left_out == 1 else f"{self.n_left_out:,} rows were"
            notes.append(f"{rows} left out for missing values in {columns}.")
        if self.set_aside:
            columns = _few([f"{name!r} ({reason})" for name, reason in self.set_aside.items()])
            notes.append(f"Columns set aside: {columns}.")
        return notes


def _few(items: list[str], most: int = 20) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")
