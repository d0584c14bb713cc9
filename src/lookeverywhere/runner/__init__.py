"""The one runner of pseudo-experiments: seeds, threads or Dask, and checkpoints."""
