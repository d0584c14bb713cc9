"""Training speed of the networks beside PyTorch, on one core and on all.

Each case runs in a process of its own. Both sides get the same layers, optimiser, batch size and
shuffling. "Tuned" PyTorch has the fused Adam and, for the CNN, channels-last images.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial

import numpy as np
from common import print_table, seconds

# The network, the shape of its input, and the epochs per timing.
CASES = {
    "MLP, 192,000 x 4, batch 128": ("mlp", (192_000, 4), 2),
    "MLP, 5,000 x 16, batch 128": ("mlp", (5_000, 16), 20),
    "CNN, 2,400 of 25 x 25, batch 100": ("cnn", (2_400, 25, 25), 1),
    "CNN, 800 of 40 x 40, batch 100": ("cnn", (800, 40, 40), 1),
}


def our_fit(network, x, y, epochs):
    import lookeverywhere as le

    estimator = le.models.MLPClassifier if network == "mlp" else le.models.CNNClassifier
    estimator(max_epochs=epochs).fit(x, y)


def torch_layers(network, shape):
    from torch import nn

    if network == "mlp":
        hidden = [layer for n in (shape[1], 64, 64) for layer in (nn.Linear(n, 64), nn.ReLU())]
        return nn.Sequential(*hidden, nn.Linear(64, 1))
    return nn.Sequential(
        *(nn.Conv2d(1, 30, 3), nn.ReLU(), nn.Conv2d(30, 30, 3), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Dropout(0.25)),
        *(nn.Conv2d(30, 40, 3, padding=1), nn.ReLU(), nn.Conv2d(40, 40, 3, padding=1), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Dropout(0.3), nn.Flatten()),
        *(nn.Linear(((shape[1] - 4) // 4) ** 2 * 40, 300), nn.ReLU(), nn.Linear(300, 1)),
    )


def torch_fit(network, x, y, epochs, tuned):
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    model, x, y = torch_layers(network, x.shape), torch.tensor(x), torch.tensor(y).float()
    if network == "cnn":
        layout = torch.channels_last if tuned else torch.contiguous_format
        model, x = model.to(memory_format=layout), x[:, None].to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), fused=tuned)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128 if network == "mlp" else 100):
            optimizer.zero_grad()
            logits = model(x[rows])[:, 0]
            torch.nn.functional.binary_cross_entropy_with_logits(logits, y[rows]).backward()
            optimizer.step()


def time_case(case):
    """Our first fit's start-up, then the seconds per epoch of ours, PyTorch and tuned PyTorch."""
    network, shape, epochs = CASES[case]
    rng = np.random.default_rng(0)
    task = (network, rng.random(shape, dtype=np.float32), rng.integers(2, size=shape[0]), epochs)
    start = time.perf_counter()
    our_fit(*task)
    first = time.perf_counter() - start
    fits = [
        partial(our_fit, *task),
        *(partial(torch_fit, *task, tuned=tuned) for tuned in (False, True)),
    ]
    # In turns, so that a slow spell of the machine hits all three.
    timings = [[seconds(fit, repeats=1) for fit in fits] for _ in range(3)]
    ours, plain, tuned = np.min(timings, axis=0)
    return first - ours, ours / epochs, plain / epochs, tuned / epochs


def row(case, cores):
    output = subprocess.check_output(
        [sys.executable, __file__, case], preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    start_up, ours, plain, tuned = json.loads(output)
    return case, len(cores), ours, plain, tuned, plain / ours, tuned / ours, start_up


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(time_case(sys.argv[1])))
    else:
        every = sorted(os.sched_getaffinity(0))
        print_table(
            "Seconds per epoch",
            (
                *("Case", "Cores", "Ours", "PyTorch", "Tuned PyTorch"),
                *("Speed-up", "Over tuned", "Our imports and compilation (s)"),
            ),
            (row(case, cores) for case in CASES for cores in (every[:1], every)),
        )
