"""The p-value fields that results share, and how they are put into words."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from lookeverywhere.stats.tails import significance_of

Kind = Literal["exact", "sampled", "bound", "asymptotic"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HasPValue:
    """A p-value that is stored as its logarithm. Both are None where there is no result."""

    derived: ClassVar[tuple[str, ...]] = ("pvalue", "significance")

    log_pvalue: float | None
    kind: Kind | None

    @property
    def pvalue(self) -> float | None:
        return exp_or_none(self.log_pvalue)

    @property
    def significance(self) -> float | None:
        return significance_or_none(self.log_pvalue)


def format_exp(logarithm: float) -> str:
    """exp(logarithm) to two digits, also where a float would underflow or overflow."""
    if math.isinf(logarithm) or abs(logarithm) < 700:
        value = math.exp(logarithm)
        return f"{value:,.0f}" if 10 <= value < 1e6 else f"{value:.2g}"
    exponent, fraction = divmod(logarithm / math.log(10), 1)
    return f"{10**fraction:.1f}e{exponent:+.0f}"


def format_sigma(significance: float) -> str:
    return f"{significance:.1f} sigma" if significance >= 0 else "below 0 sigma"


def format_pvalue(log_pvalue: float) -> str:
    return f"{format_sigma(significance_of(log_pvalue))} (p = {format_exp(log_pvalue)})"


def exp_or_none(logarithm: float | None) -> float | None:
    return None if logarithm is None else math.exp(logarithm)


def significance_or_none(log_pvalue: float | None) -> float | None:
    return None if log_pvalue is None else float(significance_of(log_pvalue))


def headline(log_pvalue: float, place: str = "", is_limit: bool = False) -> str:
    """A search's verdict in a sentence."""
    significance = significance_of(log_pvalue)
    if is_limit:
        return (
            f"An excess{place} beyond all toys: the global significance is at least "
            f"{format_pvalue(log_pvalue)}."
        )
    if significance < 0:
        return f"No significant excess: the global p-value is {format_exp(log_pvalue)}."
    finding = (
        f"An excess{place} at the level of a discovery"
        if significance >= 5
        else f"Evidence for an excess{place}"
        if significance >= 3
        else "No significant excess"
    )
    return f"{finding}: the global significance is {format_pvalue(log_pvalue)}."
