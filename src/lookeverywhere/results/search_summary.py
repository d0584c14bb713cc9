"""A search's result in words."""

import math
from typing import TYPE_CHECKING

from lookeverywhere.results.base import Summary, Table
from lookeverywhere.results.pvalue import format_exp, format_pvalue, format_sigma, headline
from lookeverywhere.stats.tails import significance_of

if TYPE_CHECKING:
    from lookeverywhere.results.search import SearchResult

# Global significances: under the first no excess is described, and under the second it is doubted.
NOTABLE, _EVIDENCE = 2.0, 3.0
_ONLY_TRAINED: dict[str | None, str] = {
    "holdout": "; half of them only trained, and are in no count",
    "sequential": "; a quarter of them only trained, and are in no count",
}


def summary_of(result: "SearchResult") -> Summary:
    facts = _significances(result) | _what_was_found(result) | result.limit_facts()
    if result.prediction is not None:
        facts |= result.prediction.facts()
    template = result.template_events
    against = f"{template:,} template events" if template else "known bin probabilities"
    facts |= {
        "Compared": f"{result.data_events:,} data events with {against}"
        + _ONLY_TRAINED.get(result.split, ""),
        "Features": ", ".join(result.features),
        "Method": result.method + (f", split {result.split}" if result.split else " scan"),
        "Null": result.null,
    }
    place = (
        " in the number of events"
        if result.rate_leads and (result.significance or 0) >= NOTABLE
        else ""
    )
    return Summary(
        headline(result.log_pvalue, place, result.limited_by_toys), facts, _tables(result)
    )


def _significances(result: "SearchResult") -> dict[str, str]:
    facts = {"Global": f"{format_pvalue(result.log_pvalue)}, {_how_obtained(result)}"}
    if result.rate_leads:
        facts["Global"] += ", from the rate"
        facts["Shapes"] = f"{format_pvalue(result.log_shapes_pvalue or 0)}, also global"
        return facts
    chosen = "fit" if _is_shape(result) else "region"
    if result.cuts:
        chosen = "bin" if result.cuts[0].efficiency is None else "cut"
    local = f"{format_pvalue(result.log_raw_pvalue)} for the best {chosen}"
    log_factor = result.log_pvalue - result.log_raw_pvalue
    if log_factor < 0:
        facts["Local"] = f"{local} alone. The global figure is higher, {_why_higher(result)}."
    else:
        facts["Local"] = f"{local}, as if it had been chosen beforehand: do not quote it"
    if log_factor > 0:
        facts["Trials factor"] = "at most " * result.limited_by_toys + format_exp(log_factor)
    if result.log_extrapolated_pvalue is not None:
        facts["Extrapolated"] = f"{format_pvalue(result.log_extrapolated_pvalue)}, from a fit"
    if result.log_calibrated_pvalue is not None:
        facts["Calibrated"] = f"{format_pvalue(result.log_calibrated_pvalue)}, from a saved fit"
    return facts


def _why_higher(result: "SearchResult") -> str:
    if result.split is None:
        return "since it adds up the evidence of many like it"
    if result.split == "sequential":
        if result.template_events:
            return "since it uses no cut, and gives the highest scores the most weight"
        return "since it gives most weight to the blocks whose bin was chosen on the most events"
    return "since the formula for the local one is too cautious here"


def _what_was_found(result: "SearchResult") -> dict[str, str]:
    if result.excess is None:
        return {}
    significance = significance_of(result.log_pvalue)
    if significance < _EVIDENCE:
        chance = f"background alone gives one as large in {_how_often(result)} of searches"
        if significance < NOTABLE:
            return {"Largest difference": f"nothing to note: {chance}"}
    facts = result.excess.facts(result.breakdown_tolerance)
    if _is_shape(result):
        del facts["Best region"], facts["Events there"]
    elif result.region is not None:
        facts["Best region"] = str(result.region)
    text = result.difference and result.difference.text
    if significance >= _EVIDENCE:
        return {"Difference": text} | facts if text else facts
    doubt = f"not significant: {chance}"
    return {"Largest difference": f"{text}. It is {doubt}." if text else doubt} | facts


def _how_often(result: "SearchResult") -> str:
    percent = 100 * math.exp(result.log_pvalue)
    return "up to " * (result.kind == "bound") + f"{percent:.{0 if percent > 3 else 1}f} %"


def _is_shape(result: "SearchResult") -> bool:
    return result.difference is not None and result.difference.kind == "shape"


def _how_obtained(result: "SearchResult") -> str:
    if result.limited_by_toys:
        return f"the smallest that {result.toys:,} toys can show"
    how = "an upper bound on p" if result.kind == "bound" else str(result.kind)
    if result.log_pvalue_interval is None:
        return how
    high, low = significance_of(result.log_pvalue_interval)
    upper = "sigma or more" if math.isinf(high) else f"to {format_sigma(high)}"
    spread = f" (95 % interval {low:.1f} {upper})" if low > 0 else ""
    return f"{how} from {result.toys:,} toys{spread}"


def _tables(result: "SearchResult") -> list[Table]:
    tables = result.limit_tables() + (result.prediction.tables() if result.prediction else [])
    if result.cuts:
        rows = [
            (
                cut_label(cut.efficiency),
                f"{cut.observed:,}",
                f"{cut.expected:,.1f}",
                format_pvalue(cut.log_raw_pvalue),
            )
            for cut in result.cuts
        ]
        tables.append(Table("Cuts on the score", ("cut", "data", "expected", "uncorrected"), rows))
    if result.top_events:
        header = ("row", "score", *result.top_events[0].values)
        top = [
            (str(event.row), f"{event.score:.3f}", *(f"{x:.5g}" for x in event.values.values()))
            for event in result.top_events
        ]
        tables.append(Table("Data events with the highest scores", header, top, False))
    return tables


def cut_label(efficiency: float | None) -> str:
    return "best bin" if efficiency is None else f"top {100 * efficiency:g} %"
