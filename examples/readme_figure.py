"""Put two of a scan's plots into a figure of your own. This draws the README's picture.

Run the README's scan of the CMS muon pairs first, which writes the folder `dimuons`.
"""

from matplotlib.figure import Figure

import lookeverywhere as le

result = le.load("dimuons")
figure = Figure(figsize=(12, 4), layout="constrained")
for name, ax in zip(["spectrum", "pvalue"], figure.subplots(1, 2), strict=True):
    result.plot(name, ax=ax, labels={"M": r"$m_{\mu\mu}$ [GeV]"})
figure.savefig("dimuons.png", dpi=90)
