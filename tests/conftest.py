"""Fixtures that supply real data sets, and simulated tables with the same structure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_path():
    """Return a function that locates a real data set, which is kept outside the repository."""

    def get_path(name):
        path = REAL_DATA / f"{name}.csv"
        if not path.exists():
            pytest.skip(f"{path.name} is not in ../shared/data")
        return path

    return get_path


@pytest.fixture(scope="session")
def real_table(real_path):
    return lambda name: pd.read_csv(real_path(name))


@pytest.fixture(scope="session")
def questionnaire():
    """Five-level items, five for each of the traits A to E, with 1% of the cells missing."""
    rng = np.random.default_rng(0)
    latent = 0.8 * rng.normal(size=(2000, 5)).repeat(5, axis=1) + rng.normal(size=(2000, 25))
    items = np.digitize(latent * rng.choice([-1, 1], 25), [-1.5, -0.5, 0.5, 1.5]) + 1.0
    names = [f"{trait}{number}" for trait in "ABCDE" for number in range(5)]
    return pd.DataFrame(items, columns=names).mask(rng.random(items.shape) < 0.01)


@pytest.fixture(params=["bfi", "simulated"])
def personality_items(request, real_table, questionnaire):
    return real_table("bfi") if request.param == "bfi" else questionnaire


@pytest.fixture(params=["sp500", "simulated"])
def stock_returns(request, real_table):
    """Log returns, and each column's sector."""
    if request.param == "sp500":
        sectors = real_table("sp500_sectors").set_index("ticker").sector
        return np.log(real_table("sp500_prices")).diff().iloc[1:], sectors
    rng, sectors = np.random.default_rng(0), pd.Series(np.arange(100) // 5)
    shocks = rng.normal(size=(800, 100)) + 0.6 * rng.normal(size=(800, 20))[:, sectors]
    volatility = rng.chisquare(4, (800, 1)) ** -0.5
    return pd.DataFrame((shocks + rng.normal(size=(800, 1))) * volatility), sectors
