import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lookeverywhere.stats.counting import conditional_log_pvalue, paper_log_pvalue
from lookeverywhere.stats.tails import (
    binomial_log_tail,
    hypergeometric_log_tail,
    log_pvalue_of,
    poisson_log_tail,
    significance_of,
)


def test_poisson_tail_where_scipy_underflows():
    assert poisson_log_tail(1000, 10) == pytest.approx(-3619.533, abs=1e-3)
    assert significance_of(poisson_log_tail(1000, 10)) == pytest.approx(85.02, abs=0.01)


def test_poisson_tail_at_low_counts_is_not_asymptotic():
    assert significance_of(poisson_log_tail(2, 0.1)) == pytest.approx(2.599, abs=1e-3)


def test_poisson_tail_of_a_huge_mean_is_gaussian():
    assert significance_of(poisson_log_tail(1e10 + 5e5, 1e10)) == pytest.approx(5, abs=1e-3)


def test_the_papers_pvalue_far_in_the_tail():
    assert math.exp(paper_log_pvalue(300, 100, 0.5)) / 6.448e-25 == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("data", "template", "share", "raw", "conditional"),
    [(20, 5, 0.5, 3.166, 2.872), (150, 1000, 1 / 11, 4.382, 4.371)],
)
def test_raw_and_conditional_significance(data, template, share, raw, conditional):
    counts = data, template, share
    assert significance_of(paper_log_pvalue(*counts)) == pytest.approx(raw, abs=1e-3)
    assert significance_of(conditional_log_pvalue(*counts)) == pytest.approx(conditional, abs=1e-3)


def test_an_empty_template_count():
    assert math.exp(conditional_log_pvalue(5, 0, 0.5)) == pytest.approx(1 / 32)


@given(st.integers(1, 1500), st.floats(0, 1), st.sampled_from([1, 5, 50, 99]))
def test_binomial_tail_matches_exact_arithmetic(trials, part, percent):
    observed = round(part * trials)
    ways = sum(
        math.comb(trials, k) * percent**k * (100 - percent) ** (trials - k)
        for k in range(observed, trials + 1)
    )
    exact = math.log(ways) - trials * math.log(100)
    assert binomial_log_tail(observed, trials, percent / 100) == pytest.approx(exact, abs=1e-8)


@given(st.integers(0, 400), st.integers(1, 50))
def test_poisson_tail_matches_exact_arithmetic(observed, mean):
    series = sum(Fraction(mean**k, math.factorial(k)) for k in range(observed, observed + 200))
    exact = math.log(series.numerator) - math.log(series.denominator) - mean
    assert poisson_log_tail(observed, mean) == pytest.approx(exact, abs=1e-8)


@given(st.lists(st.integers(0, 200), min_size=4, max_size=4).filter(any))
def test_hypergeometric_tail_is_fishers_test(cells):
    a, b, c, _ = cells
    fisher = stats.fisher_exact(np.reshape(cells, (2, 2)), alternative="greater").pvalue
    assert hypergeometric_log_tail(a, a + c, a + b, sum(cells)) == pytest.approx(
        math.log(fisher), abs=1e-8
    )


@given(st.floats(-5, 500))
def test_significance_and_log_pvalue_are_inverses(significance):
    assert significance_of(log_pvalue_of(significance)) == pytest.approx(significance, abs=1e-7)
