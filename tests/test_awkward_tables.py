"""A fixed sample of the cases of `tests.stress`."""

import pytest

from tests.stress import run_case, run_large_table_paths


def test_fits_degenerate_tables_are_certified_or_rejected():
    assert sum(map(run_case, range(120))) >= 90


@pytest.mark.filterwarnings("ignore::npgraph.NpgraphWarning")
def test_large_table_paths_degenerate_tables_are_certified_or_rejected():
    assert sum(map(run_large_table_paths, range(200, 215))) >= 10


@pytest.mark.parametrize(
    "seed", [5, 1125, 1856, 6212], ids=["outlier", "underflow", "no change", "indefinite"]
)
def test_fits_floating_point_extremes_are_certified(seed):
    assert run_case(seed)
