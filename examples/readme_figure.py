"""Put three of the demo's plots into a figure of your own. This draws the README's picture."""

from matplotlib.figure import Figure

import lookeverywhere as le

result = le.demo()
figure = Figure(figsize=(12, 3.4), layout="constrained")
for name, ax in zip(["region-1", "region-2", "null"], figure.subplots(1, 3), strict=True):
    result.plot(name, ax=ax)
figure.suptitle(result.summary().verdict)
figure.savefig("search.png", dpi=90)
