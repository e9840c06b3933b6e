"""Samples, gathered by work, case and contender."""

import statistics
from dataclasses import dataclass, field


@dataclass
class Cell:
    unit: str
    values: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        half_range = (max(self.values) - min(self.values)) / 2
        spread = f" ±{100 * half_range / abs(self.median):.0f}%" if self.median and half_range else ""
        return f"{figure(self.median)} {self.unit}{spread}"


# case -> contender -> cell
Work = dict[str, dict[str, Cell]]


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def contenders(work: Work) -> list[str]:
    names = dict.fromkeys(who for row in work.values() for who in row)
    return sorted(names, key=lambda who: not who.startswith("vgsafe"))


def table(work: Work) -> str:
    names = contenders(work)
    rows = [["", *names]]
    rows += [[case, *(str(row.get(who, "")) for who in names)] for case, row in work.items()]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(text.ljust(width) for text, width in zip(row, widths)) + " |" for row in rows
    )
