"""`lookeverywhere score`."""

from pathlib import Path
from typing import Annotated

import typer

from lookeverywhere.errors import InputError


def score(
    training: Annotated[Path, typer.Argument(help="The --out folder of `train`.")],
    events: Annotated[str, typer.Argument(help="The events or images to score.")],
    out: Annotated[Path, typer.Option(help="The Parquet file to write.", metavar="FILE")],
    where: Annotated[
        str | None,
        typer.Option(help="A selection in place of the training's.", metavar="EXPRESSION"),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Score events with a trained model, for `significance --observed`."""
    from lookeverywhere.report.text import printable
    from lookeverywhere.results.loading import load
    from lookeverywhere.results.training import write_scores

    if out.suffix != ".parquet":
        raise InputError(f"--out names a file that ends in .parquet, not {out}.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another file, or replace it with --overwrite.")
    result = load(training)
    if result.verb != "train":
        raise InputError(f"{training} holds a run of `{result.verb}`. Give the folder of `train`.")
    scores = result.score(events, where=where)
    write_scores({"score": scores}, out)
    print(f"Wrote {len(scores):,} scores to {printable(str(out))}")
