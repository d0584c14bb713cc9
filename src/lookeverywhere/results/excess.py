"""Where an excess lies, in the user's units."""

from dataclasses import dataclass

from lookeverywhere.arrays import Floats

# The breakdown tolerance is sought up to this.
LARGEST_TOLERANCE = 100.0


@dataclass(frozen=True)
class Core:
    """The events of a region that have the highest scores."""

    observed: int
    expected: float


@dataclass(frozen=True)
class Excess:
    """The counts are those of a chosen region, so `observed` - `expected` is biased upward.

    If `is_box`, the ranges are the region. Otherwise it is a diagonal or a cut on a score, and
    each range holds 80 % of the data in it. There is a `core` where the breakdown tolerance rests
    on the region's densest part.
    """

    ranges: dict[str, tuple[float, float]]
    observed: int
    expected: float
    is_box: bool
    core: Core | None = None

    def facts(self, breakdown_tolerance: float | None) -> dict[str, str]:
        ranges = ", ".join(
            f"{name} = {low:.4g}" if low == high else f"{name} {low:.4g} to {high:.4g}"
            for name, (low, high) in self.ranges.items()
        )
        facts = {
            "Best region": ranges if self.is_box else f"mostly {ranges}",
            "Events there": f"{_counts(self)} (chosen for its excess, so biased upward)",
        }
        if self.core is not None:
            facts["Its core"] = f"{_counts(self.core)}, among the region's highest scores"
        if breakdown_tolerance is not None:
            more = "more than " if breakdown_tolerance >= LARGEST_TOLERANCE else ""
            percent = f"{100 * breakdown_tolerance:,.{1 if breakdown_tolerance < 0.1 else 0}f}"
            facts["Breakdown"] = (
                f"falls to 3 sigma if the background can exceed the template by {more}{percent} % "
                + ("in that core" if self.core else "at any point")
            )
        return facts


def _counts(region: Excess | Core) -> str:
    # An empty region of a finite template does not mean that there is no background.
    expected = f"{region.expected:,.1f} expected" if region.expected else "none in the template"
    return f"{region.observed:,} observed, {expected}"


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Floats
    data: Floats
    template: Floats | None  # scaled to the data
    template_variance: Floats | None = None  # from the template's finite size


@dataclass(frozen=True, eq=False)
class FeatureHistograms:
    name: str
    everywhere: Histogram
    inside: Histogram | None  # in the region, though without a box's cut on this feature
