import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import lookeverywhere as le
from lookeverywhere.models.nn import training
from lookeverywhere.models.nn.architectures import Dense
from lookeverywhere.models.nn.cnn import Convolutional, _dropout
from lookeverywhere.models.nn.convolution import convolve
from lookeverywhere.models.nn.vae import Autoencoder


def shifted_gaussians(events, seed=0):
    """The log-odds are x0 - 1/2."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=events)
    return rng.normal(size=(events, 3)) + np.outer(y, (1, 0, 0)), y


def mlp(**options):
    return le.models.MLPClassifier(**{"max_epochs": 5, "random_state": 0, **options})


def test_mlp_learns_the_true_probability_in_any_units():
    x, y = shifted_gaussians(20_000)
    new, _ = shifted_gaussians(2000, seed=1)
    units = (1e6, 1e-6, 1)
    found = mlp().fit(x * units + 5, y).predict_proba(new * units + 5)[:, 1]
    assert np.abs(found - expit(new[:, 0] - 0.5)).mean() < 0.03


def test_weights_shift_the_odds():
    x, y = shifted_gaussians(20_000)
    found = mlp().fit(x, y, 1e-9 * (1 + 2 * y)).predict_proba(x)[:, 1]
    assert np.abs(found - expit(x[:, 0] - 0.5 + np.log(3))).mean() < 0.03


def test_a_constant_feature_is_not_blown_up():
    x, y = shifted_gaussians(1000)
    x[:, 2] = 0.1
    model = mlp().fit(x, y)
    nudged = model.decision_function(x + np.array([0, 0, 1e-6]))
    np.testing.assert_allclose(nudged, model.decision_function(x), atol=1e-4)


def test_early_stopping_goes_back_to_the_best_epoch():
    x, y = shifted_gaussians(600)
    stopped = mlp(early_stopping=True, max_epochs=500, patience=4).fit(x, y)
    assert len(stopped.loss_curve_) < 100
    best = clone(stopped).set_params(max_epochs=len(stopped.loss_curve_) - 4).fit(x, y)
    before = clone(best).set_params(max_epochs=best.max_epochs - 1).fit(x, y)
    np.testing.assert_array_equal(stopped.predict_proba(x), best.predict_proba(x))
    assert not np.array_equal(stopped.predict_proba(x), before.predict_proba(x))


def test_new_sizes_and_threads_neither_compile_nor_change_the_fit():
    def fit(events):
        x, y = shifted_gaussians(events)
        return mlp(max_epochs=2).fit(x, y).predict_proba(x)

    fit(50)
    compiled = training._descend._cache_size(), training._outputs._cache_size()
    sizes = (129, 1000, 8192, 8193, 9000)
    serial = [fit(events) for events in sizes]
    assert (training._descend._cache_size(), training._outputs._cache_size()) == compiled
    with ThreadPoolExecutor(4) as pool:
        for threaded, expected in zip(pool.map(fit, sizes), serial, strict=True):
            np.testing.assert_array_equal(threaded, expected)


@pytest.mark.parametrize("events_per_pass", [1024, 10])
def test_the_loop_is_adam_on_every_event_once(events_per_pass):
    """Against logistic regression written out in NumPy, with a short last batch."""
    x, y = shifted_gaussians(1930)
    weights = np.random.default_rng(1).random(len(x))
    network = type("InPasses", (Dense,), {"events_per_pass": events_per_pass})(3, ())
    sample = training.TrainingSet(x, y, weights)
    epoch = next(training.train(network, sample, np.random.default_rng(2), 20, 0.01))

    rng = np.random.default_rng(2)
    ((matrix, bias),) = network.initial_layers(rng)
    beta, design, mean, square = np.append(matrix, bias), np.c_[x, np.ones(len(x))], 0, 0
    for step, rows in enumerate(np.split(rng.permutation(len(x)), range(20, len(x), 20)), 1):
        gradient = weights[rows] * (expit(design[rows] @ beta) - y[rows]) @ design[rows] / 20
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        beta = beta - 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
    np.testing.assert_allclose(np.append(*epoch.layers[0]), beta, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_mlp_keeps_the_conventions_of_scikit_learn():
    stochastic = {"check_sample_weight_equivalence_on_dense_data": "batches differ"}
    model = mlp(hidden=(8,), max_epochs=20, learning_rate=0.03)
    checks = check_estimator(model, expected_failed_checks=stochastic)
    assert sum(check["status"] == "passed" for check in checks) > 50


def test_many_tiles_of_the_larger_size_give_a_plain_convolution():
    rng = np.random.default_rng(0)
    images, kernel = rng.normal(size=(26, 31, 2, 3)), rng.normal(size=(27, 4))
    neighbours = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(0, 1))
    expected = np.einsum("yxecij,ijcf->yxef", neighbours, kernel.reshape(3, 3, 3, 4))
    found = jax.jit(convolve, static_argnums=2)(images, kernel, (6,))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(25, 25, 1), (15, 8, 2)])
def test_cnn_and_its_gradient_match_plain_convolutions(shape):
    def plain(layers, images):
        for index, (kernel, bias) in enumerate(layers[:4]):
            images = jax.lax.conv_general_dilated(
                images,
                kernel.reshape(3, 3, -1, len(bias)),
                (1, 1),
                "VALID" if index < 2 else "SAME",
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
            )
            images = jax.nn.relu(images + bias)
            if index % 2:
                square = (1, 2, 2, 1)
                images = jax.lax.reduce_window(
                    images, -np.inf, jax.lax.max, square, square, "VALID"
                )
        hidden = jax.nn.relu(images.reshape(len(images), -1) @ layers[4][0] + layers[4][1])
        return (hidden @ layers[5][0] + layers[5][1])[:, 0]

    def value_and_gradient(outputs):
        function = jax.value_and_grad(lambda layers: outputs(layers, images) @ np.array([1, -2]))
        return jax.tree.leaves(jax.jit(function)(layers))

    rng, network = np.random.default_rng(0), Convolutional(*shape)
    images = rng.random((2, *shape), dtype=np.float32)
    layers = [(m, b + rng.normal(0, 0.02, len(b))) for m, b in network.initial_layers(rng)]
    pairs = zip(value_and_gradient(network.outputs), value_and_gradient(plain), strict=True)
    for found, expected in pairs:
        assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


def test_dropout_has_its_rate_and_keeps_the_mean():
    noise = Convolutional(25, 25, 1).noise(np.random.default_rng(0), 50)
    values, rest = _dropout(np.ones((10, 10, 50, 30)), 0.25, noise)
    assert (values == 0).mean() == pytest.approx(0.25, abs=0.005)
    assert values.mean() == pytest.approx(1, abs=0.007)
    assert rest.size == 5 * 5 * 50 * 40


def test_cnn_smears_then_rescales_each_image():
    rng = np.random.default_rng(0)
    images = rng.exponential(size=(40, 25, 25)) ** 4
    images[0] = 0
    model = le.models.CNNClassifier(smear=0.5, max_epochs=1).fit(images, np.arange(40) % 2)
    found = model.decision_function(images)
    blurred = [gaussian_filter(image, 0.5, mode="nearest") * rng.uniform(1, 99) for image in images]
    assert found.std() > 1e-3
    expected = model.set_params(smear=0).decision_function(blurred)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_vae_loss_is_cross_entropy_plus_divergence():
    rng, network = np.random.default_rng(0), Autoencoder(3, (), 2)
    layers, x, noise = network.initial_layers(rng), rng.random((5, 3)), rng.normal(size=(5, 2))
    mean, log_variance = np.hsplit(x @ layers[0][0], 2)
    sigma = np.exp(log_variance / 2)
    decoded = expit((mean + sigma * noise) @ layers[1][0])
    entropy = -(x * np.log(decoded) + (1 - x) * np.log(1 - decoded)).sum(1)
    divergence = (-np.log(sigma) + (sigma**2 + mean**2) / 2 - 0.5).sum(1)
    np.testing.assert_allclose(network.losses(layers, x, None, noise), entropy + divergence, 1e-5)
    error = ((expit(mean @ layers[1][0]) - x) ** 2).mean(1)
    np.testing.assert_allclose(network.outputs(layers, x), error, 1e-5)


def test_vae_scores_outliers_high():
    x, _ = shifted_gaussians(3000)
    model = le.models.VAE(max_epochs=20, random_state=0).fit(x)
    ordinary, outliers = model.reconstruction_error(x), model.reconstruction_error(x + 4)
    assert np.median(outliers) > np.quantile(ordinary, 0.99)


def test_a_saved_or_pickled_model_predicts_the_same(tmp_path):
    x, y = shifted_gaussians(500)
    table, labels = pd.DataFrame(x, columns=["a", "b", "c"]), pd.Series(y).map({0: "qcd", 1: "top"})
    model = mlp(hidden=np.array([64] * 3), random_state=np.random.default_rng(0)).fit(table, labels)
    model.save(tmp_path / "model.npz")
    for copy in (le.models.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(table), model.predict_proba(table))
        np.testing.assert_array_equal(copy.predict(table), model.predict(table))
        with pytest.raises(ValueError, match="same order"):
            copy.predict(table[["b", "a", "c"]])


def test_load_refuses_what_is_no_model(tmp_path):
    np.savez(tmp_path / "objects.npz", header=np.array({}, dtype=object))
    np.savez(tmp_path / "other.npz", x=[1])
    np.save(tmp_path / "array.npy", [1])
    (tmp_path / "empty.npz").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(le.InputError, match="not a lookeverywhere model"):
            le.models.load(path)
    with pytest.raises(le.InputError, match="Cannot read"):
        le.models.load(tmp_path / "missing.npz")


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({"max_epochs": 0}, None, "epochs"),
        ({"hidden": (4, 0)}, None, "width"),
        ({"learning_rate": 1e30}, None, "diverged"),
        ({}, [-1] + [1] * 299, "negative"),
        ({}, [1, 2], "shape"),
    ],
)
def test_bad_options_are_refused(options, weights, message):
    with pytest.raises(le.InputError, match=message):
        mlp(**options).fit(*shifted_gaussians(300), weights)


def test_the_missing_extra_is_named():
    script = "import sys, lookeverywhere as le; sys.modules['jax'] = None; le.models.VAE"
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError: A neural network needs the 'nn' extra" in finished.stderr


def test_importing_models_loads_no_heavy_library():
    code = "import sys, lookeverywhere.models.bdt; print({'jax', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
