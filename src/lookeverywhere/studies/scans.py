"""A mass scan in the place of a method, so that `calibrate` and `inject` can study it."""

from dataclasses import dataclass
from typing import Any

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.methods.method import Method, Procedure
from lookeverywhere.resonance.peaks import best_outcome, region_of
from lookeverywhere.resonance.scanning import MassScan
from lookeverywhere.resonance.windows import Plan
from lookeverywhere.results.mass_region import MassRegion
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.stats.montecarlo import PValue


def plan_if_asked(mass: str | None, template_events: int | None, **options: Any) -> Plan | None:
    """`options` are those of `Plan.of`. Without a mass, none may be given."""
    if mass is None:
        given = {name: value is not None and value is not False for name, value in options.items()}
        refuse_options("a study without mass", **given)
        return None
    refuse_options("a scan, whose template is its sidebands", template_events=template_events)
    if options["range"] is None or options["width"] is None:
        raise InputError("With mass, give the scan's range and width too.")
    return Plan.of(options.pop("range"), **options)


@dataclass(frozen=True, eq=False)
class ScanFinding:
    """The best window of one scan. Its raw p-value is that window's own."""

    pvalue: PValue
    log_raw_pvalues: list[float]
    mass: str
    region: MassRegion | None

    def scores_of(self, columns: Columns) -> list[Floats]:
        mass = columns[self.mass]
        return [0.0 * mass if self.region is None else 1.0 * self.region.contains(mass, columns)]


@dataclass(frozen=True)
class ScanStudy(Procedure):
    """The pool is one sample with its mass. If its method needs toys, each window draws its own."""

    scan: MassScan
    needs_template = False

    @classmethod
    def of(cls, plan: Plan, method: Method, background: Events) -> "ScanStudy":
        scan = MassScan.of(plan, method, background.names[-1])
        scan.refuse_other_range(background)
        return cls(scan)

    @property
    def label(self) -> str:
        return f"a scan by {super().label}"

    @property
    def settings(self) -> dict[str, Any]:
        return {"mass": self.scan.mass, **self.scan.plan.settings, **self.scan.method.settings}

    def raw_names(self, data_events: int, template_events: int) -> list[str]:
        return ["raw, best window"]

    def run(self, pool: Pool, runner: Runner) -> ScanFinding:
        columns, best = self.scan.in_reach(pool.columns), None
        if len(columns[self.scan.mass]):
            tests = self.scan.tests(columns, runner)
            outcomes = map(tests.test, self.scan.plan.windows)
            best = best_outcome(tests, [one for one in outcomes if one.candidate is not None])
        if best is None:
            return ScanFinding(PValue(0.0, "bound"), [0.0], self.scan.mass, None)
        pvalue = PValue(tests.global_log_pvalue(best.log_pvalue), "bound")
        return ScanFinding(pvalue, [best.log_pvalue], self.scan.mass, region_of(best, tests.plan))
