from lookeverywhere.cli import common


def demo(
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Hide a signal in generated events and find it. Needs no input."""
    from lookeverywhere.verbs.demo import demo

    common.show(demo(rng=seed, jobs=jobs, out=out, overwrite=overwrite), as_json, out)
    if out is None and not as_json:
        print("\nFor a report with plots, add: --out demo-report")
