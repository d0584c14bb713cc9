"""`lookeverywhere significance`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lookeverywhere.cli import common
from lookeverywhere.cli.common import INPUT, RUN, numbers, option, sample

YIELDS, MODEL, EXTRAS = "Yields", "Model", "More results"


def _flag(names: str, help: str, panel: str) -> Any:
    return typer.Option(names, help=help, rich_help_panel=panel, show_default=False)


def significance(
    background: Annotated[list[str], sample("Scores of simulated background: one or more files.")],
    signal: Annotated[str, sample("Scores of simulated signal.")],
    observed: Annotated[str | None, option("Scores of the observed events.", "FILE", INPUT)] = None,
    background_yield: Annotated[
        str | None, option("Expected events: of all the files, or of each.", "B[,B...]", YIELDS)
    ] = None,
    signal_yield: Annotated[
        float | None, option("Expected events beyond the background.", "S", YIELDS)
    ] = None,
    background_cross_section: Annotated[
        str | None, option("In place of the yield.", "FB[,FB...]", YIELDS)
    ] = None,
    signal_cross_section: Annotated[
        float | None, option("In place of the yield: the whole sample's.", "FB", YIELDS)
    ] = None,
    luminosity: Annotated[float | None, option("Integrated, in 1/fb.", "L", YIELDS)] = None,
    alternative: Annotated[
        str,
        option(
            "additive (default), or replacement: SIGNAL holds the background too.", "KIND", MODEL
        ),
    ] = "additive",
    score: Annotated[
        str | None, option("Default: 'score', or the only column.", "COLUMN", INPUT)
    ] = None,
    background_weight: Annotated[
        str | None, option("Default: 'weight', if there is one.", "COLUMN", INPUT)
    ] = None,
    signal_weight: Annotated[
        str | None, option("Default: 'weight', if there is one.", "COLUMN", INPUT)
    ] = None,
    where: Annotated[
        str | None, option("Keep the events that pass. Yields are of those.", "EXPRESSION", INPUT)
    ] = None,
    histograms: Annotated[
        bool, _flag("--histograms", "The files hold events per bin, or are FILE.root:TH1.", INPUT)
    ] = False,
    bins: Annotated[
        str | None,
        option("Equal bins, or edges. Default: as the simulation allows.", "N|A,B,...", MODEL),
    ] = None,
    cut: Annotated[
        float | None, option("Keep the scores on the signal's side of this.", "SCORE", MODEL)
    ] = None,
    background_uncertainty: Annotated[
        float, option("Of the background's yield: 0.1 for 10 %.", "FRACTION", MODEL)
    ] = 0.0,
    simulation_statistics: Annotated[
        bool,
        _flag(" /--no-simulation-statistics", "Take the background template as known.", MODEL),
    ] = True,
    limit: Annotated[bool, _flag("--limit", "Set CLs upper limits.", EXTRAS)] = False,
    confidence_level: Annotated[
        float | None, option("Of the limits. Default: 0.95.", "LEVEL", EXTRAS)
    ] = None,
    coupling: Annotated[
        float | None, option("Of the signal sample: quote the fit and limits in it.", "C", EXTRAS)
    ] = None,
    coupling_terms: Annotated[
        str | None, option("Cross-section = background's + A C + B C^2.", "A,B", EXTRAS)
    ] = None,
    toys: Annotated[
        int | None, option("Cross-check with this many pseudo-experiments.", "N", EXTRAS)
    ] = None,
    export: Annotated[
        Path | None, option("Write a pyhf workspace (.json) or histograms (.root).", "FILE", RUN)
    ] = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    json: common.Json = False,
) -> None:
    """What significance or limit do my classifier's or autoencoder's scores give?"""
    from lookeverywhere.verbs.significance import significance

    is_count = bins is not None and bins.isdecimal()
    with common.workers(scheduler, jobs) as workers:
        result = significance(
            background,
            signal,
            observed=observed,
            background_yield=numbers("--background-yield", background_yield, float),
            signal_yield=signal_yield,
            background_cross_section=numbers(
                "--background-cross-section", background_cross_section, float
            ),
            signal_cross_section=signal_cross_section,
            luminosity=luminosity,
            alternative=alternative,  # type: ignore[arg-type]
            score=score,
            background_weight=background_weight,
            signal_weight=signal_weight,
            where=where,
            histograms=histograms,
            bins=int(bins) if bins and is_count else numbers("--bins", bins, float),
            cut=cut,
            background_uncertainty=background_uncertainty,
            simulation_statistics=simulation_statistics,
            limit=limit,
            confidence_level=confidence_level,
            coupling=coupling,
            coupling_terms=numbers("--coupling-terms", coupling_terms, float),
            toys=toys,
            export=export,
            rng=seed,
            out=out,
            overwrite=overwrite,
            **workers,
        )
    common.show(result, json, out)
