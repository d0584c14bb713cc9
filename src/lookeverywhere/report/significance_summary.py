"""A `significance` result in words."""

import math
from dataclasses import replace

from lookeverywhere.likelihood.model import NORMALISATION, Model
from lookeverywhere.results.base import Summary, Table
from lookeverywhere.results.limit import BANDS, MEDIAN
from lookeverywhere.results.prediction import large_pulls, pull_table
from lookeverywhere.results.pvalue import format_exp, format_pvalue
from lookeverywhere.results.significance import (
    CLOSED_GAP,
    Cost,
    Limits,
    SignificanceResult,
)
from lookeverywhere.stats.tails import significance_of

BASELINE_NAMES = {
    "binned_asimov": "Binned Asimov",
    "counting_asimov": "Counting Asimov",
    "s/sqrt(b)": "s/sqrt(b)",
    "s/sqrt(s+b)": "s/sqrt(s+b)",
}
_KINDS = {
    "exact": "exact",
    "bound": "an upper bound",
    "asymptotic": "approximate in the weights or the nuisances",
}


def summarise_significance(result: SignificanceResult) -> Summary:
    verdict = f"Expected significance: {result.expected_significance:.2f} sigma."
    if result.log_pvalue is not None:
        verdict = f"Observed significance: {format_pvalue(result.log_pvalue)}. {verdict}"
    facts = {
        **_files(result),
        **_model(result),
        **_costs(result),
        **_outlook(result),
        **_fits(result),
        **large_pulls(result.pulls),
    }
    tables = [_known_templates(result), _what_if(result), _bins(result)]
    if result.templates.channels:
        tables.insert(0, _channels(result))
    if result.pulls:
        tables.insert(0, pull_table(result.pulls))
    if result.limit is not None:
        tables.insert(0, replace(_limits(result, result.limit), before_plots=True))
    return Summary(verdict, facts, tables)


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "none"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e10 else f"{value:.3g}"


def _files(result: SignificanceResult) -> dict[str, str]:
    return {
        f"{role[:1].upper()}{role[1:]} from": ", ".join(
            paths if len(paths) <= 8 else (*paths[:3], f"{len(paths) - 6:,} more", *paths[-3:])
        )
        for role, paths in result.sources.items()
    }


def _model(result: SignificanceResult) -> dict[str, str]:
    templates, background = result.templates, result.background_yield
    if templates.alternative == "additive":
        other = f"those and {_number(result.signal_yield)} signal events"
    else:
        other = f"{_number(background + result.signal_yield)} events of the signal sample instead"
    side = "high" if templates.signal_is_high else "low"
    bins = f"{len(templates.background)}, with the signal at {side} scores"
    if result.cut is not None:
        bins += f"; scores {'from' if templates.signal_is_high else 'below'} {result.cut:g} only"
    nuisances = []
    if templates.simulation_statistics:
        nuisances.append(f"simulation statistics ({_simulated(result):,.0f} effective events)")
    if templates.signal_statistics:
        nuisances.append("the signal sample's statistics")
    if templates.background_uncertainty:
        nuisances.append(f"background yield +-{100 * templates.background_uncertainty:g} %")
    if named := [one.name for one in result.pulls if one.name != NORMALISATION]:
        nuisances.append(", ".join(named) if len(named) <= 8 else f"{len(named)} named ones")
    facts = {
        "Null": f"{_number(background)} background events",
        "Alternative": other,
        "Bins": bins,
        "Nuisances": ", ".join(nuisances) or "none: the background is taken as exactly known",
    }
    if len(templates.backgrounds) > 1:
        facts["Processes"] = ", ".join(
            f"{one.name} {_number(one.events.sum())}" for one in templates.backgrounds
        )
    if templates.observed is not None and result.kind is not None:
        seen = templates.observed.sum()
        facts["Observed"] = (
            f"{seen:,.0f} event{'' if seen == 1 else 's'}; p is {_KINDS[result.kind]}"
        )
    return facts


def _costs(result: SignificanceResult) -> dict[str, str]:
    facts = {}
    if cost := result.costs.get("missed_events"):
        (process,) = (one for one in result.templates.backgrounds if one.name == cost.sample)
        facts["Heavy events"] = (
            f"one simulated event of {cost.sample} stands for up to "
            f"{_number(process.missed_weights.max())}, and each bin allows for one that was "
            f"missed. {_price(result, cost)}"
        )
    if cost := result.costs.get("signal_statistics"):
        facts["Noise in the signal"] = f"allowed for in each bin. {_price(result, cost)}"
    if cost := result.costs.get("large_pulls"):
        facts["If pulled far"] = (
            "a variation may act as a factor, not linearly as in pyhf, and multiplies the noise of "
            f"its own sample. {_price(result, cost)}"
        )
    return facts


def _price(result: SignificanceResult, cost: Cost) -> str:
    sigmas = {
        "the expected significance": (cost.expected_significance, result.expected_significance)
    }
    if cost.raw_log_pvalue is not None and result.significance is not None:
        sigmas["the observed one"] = significance_of(cost.raw_log_pvalue), result.significance
    pairs = {name: [f"{max(one, 0):.2f} sigma" for one in pair] for name, pair in sigmas.items()}
    if cost.expected_limit is not None and result.limit is not None:
        limits = cost.expected_limit, result.limit.expected[MEDIAN]
        pairs["the expected limit"] = [*map(_number, limits)]
    changes = [f"{name} from {old} to {new}" for name, (old, new) in pairs.items() if old != new]
    if not changes:
        return "That leaves the expected significance as it is."
    files = result.sources.get(cost.sample)
    sample = f"{cost.sample} ({files[0]})" if files and len(files) == 1 else cost.sample
    advice = f" To lose less, simulate more of {sample}." if sample else ""
    return f"That takes {', and '.join(changes)}.{advice}"


def _simulated(result: SignificanceResult) -> float:
    return result.background_yield**2 / float(result.templates.background_variance.sum())


def _outlook(result: SignificanceResult) -> dict[str, str]:
    facts = {}
    if Model.of(result.templates).has_nuisances:
        facts["Without nuisances"] = f"{result.llr.expected:.2f} sigma expected"
    if result.simulation_factor is not None:
        needed = f"{_number(result.simulation_factor)} times as many events"
        if result.templates.simulation_statistics:
            events = float(f"{result.simulation_factor * _simulated(result):.2g}")
            needed += f" ({_number(events)} effective ones in the background)"
        facts["Simulation needed"] = (
            f"{needed}, to lose only {100 * (1 - CLOSED_GAP):.0f} % to their statistics"
        )
    for target, factor in result.luminosity_factors.items():
        needed, known = _luminosity(result, factor), result.baselines["binned_asimov"]
        if math.isinf(factor) and known:
            needed += f"; without nuisances, {_luminosity(result, (int(target) / known) ** 2)}"
        facts[f"For {target} sigma"] = needed
    return facts


def _luminosity(result: SignificanceResult, factor: float) -> str:
    if math.isinf(factor):
        return "no luminosity is enough"
    if result.luminosity is None:
        return f"{_number(factor)} times this luminosity"
    return f"{_number(factor * result.luminosity)} /fb"


def _fits(result: SignificanceResult) -> dict[str, str]:
    facts, fit, coupling = {}, result.fit, result.coupling
    if fit is not None:
        facts["Signal strength"] = _with_interval(fit.strength, fit.interval)
        facts["Its q0"] = (
            f"{fit.q0:.3g}, or {fit.asymptotic_significance:.2f} sigma by the asymptotic formula"
        )
    if result.toys is not None and result.toys.q0_pvalue is not None:
        count, pvalue = len(result.toys.null), result.toys.q0_pvalue
        limited = ", limited by their number" * (pvalue * (count + 1) < 1.5)
        facts["Its q0"] += f"; p = {format_exp(math.log(pvalue))} from {count:,} toys{limited}"
    if coupling is not None and coupling.fitted is not None and coupling.interval is not None:
        facts["Coupling"] = _with_interval(coupling.fitted, coupling.interval)
    return facts


def _with_interval(value: float, interval: tuple[float, ...]) -> str:
    return f"{_number(value)} (68 %: {_number(interval[0])} to {_number(interval[1])})"


def _limits(result: SignificanceResult, limit: Limits) -> Table:
    observed = [] if limit.observed is None else [limit.observed]
    units = {"Signal strength": 1.0}
    if result.signal_yield > 0:
        units["Signal events"] = result.signal_yield
        if result.luminosity is not None and result.cut is None:
            units["Signal in fb"] = result.signal_yield / result.luminosity
    strengths = [*observed, *limit.expected]
    rows = {name: [unit * one for one in strengths] for name, unit in units.items()}
    if (coupling := result.coupling) is not None and coupling.expected_limit is not None:
        observed = [] if coupling.observed_limit is None else [coupling.observed_limit]
        rows["Coupling"] = [*observed, *coupling.expected_limit]
    is_counted = limit.kind == "asymptotic" and limit.expected != limit.asymptotic.expected
    kind = "approximate in the nuisances" if is_counted else limit.kind
    bands = ("Expected" if band == 0 else f"{band:+} sigma" for band in BANDS)
    return Table(
        f"{100 * limit.confidence_level:g} % CLs upper limits ({kind})",
        ("", *["Observed"] * len(observed), *bands),
        [(name, *map(_number, row)) for name, row in rows.items()],
    )


def _known_templates(result: SignificanceResult) -> Table:
    rows = {"LLR test, median": result.llr.expected, "LLR test, alpha = beta": result.llr.symmetric}
    if (toys := result.toys) is not None:
        bound = " (lower bound)" * toys.limited_by_toys
        rows[f"{len(toys.null):,} toys, median{bound}"] = toys.expected
        rows["Gaussian fit to toys, median"] = toys.gaussian_expected
        rows["Gaussian fit to toys, alpha = beta"] = toys.gaussian_symmetric
    rows |= {name: result.baselines[key] for key, name in BASELINE_NAMES.items()}
    return Table(
        "Expected significance without nuisances",
        ("", "Sigma"),
        [(name, f"{value:.2f}") for name, value in rows.items()],
    )


def _what_if(result: SignificanceResult) -> Table:
    return Table(
        "The same median, if the background were known to differ by",
        tuple(result.what_if),
        [tuple(f"{value:.2f}" for value in result.what_if.values())],
    )


def _bins(result: SignificanceResult) -> Table:
    templates = Model.of(result.templates)
    columns = {"Background": templates.background, "Excess under H1": templates.signal}
    if templates.simulation_statistics:
        columns["Simulated"] = templates.simulated
    if templates.observed is not None:
        columns["Observed"] = templates.observed
    starts = []
    for channel, edges in zip(templates.parts, templates.channel_edges, strict=True):
        own = [f"{edge:.6g}" for edge in edges[:-1]]
        if result.cut is None or not templates.signal_is_high:
            own[0] = "lowest"
        starts += [f"{channel}: {start}" if templates.channels else start for start in own]
    rows = [
        (start, *map(_number, values))
        for start, *values in zip(starts, *columns.values(), strict=True)
    ]
    return Table("Bins", ("From score", *columns), rows, in_terminal=False)


def _channels(result: SignificanceResult) -> Table:
    model = Model.of(result.templates)
    columns = {"Bins": 1 + 0 * model.signal, "Background": model.background, "Signal": model.signal}
    if model.observed is not None:
        columns["Observed"] = model.observed
    rows = [
        (name, *(_number(one[part].sum()) for one in columns.values()))
        for name, part in model.parts.items()
    ]
    return Table("Channels, before the fit", ("", *columns), rows)
