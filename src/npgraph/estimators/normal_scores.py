"""Normal scores as a scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from npgraph.core import Array
from npgraph.density.normal_scores import ScoreInterpolator
from npgraph.estimators.base import TableEstimator
from npgraph.runtime import open_call_context


class NormalScores(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Replace each value by the normal quantile of its rank among the training values.

    New values are interpolated, and those beyond the training range take its extreme score.

    Parameters
    ----------
    winsorize : bool
        Clip the ranks as Liu, Lafferty and Wasserman (2009) do. The tails then cannot be inverted.
    """

    def __init__(self, winsorize: bool = False) -> None:
        self.winsorize = winsorize

    def fit(self, X: Any, y: Any = None) -> Self:
        with open_call_context():
            self.tables_ = ScoreInterpolator.fit(self._build_training_set(X), self.winsorize)
        return self

    def transform(self, X: Any) -> Array:
        cells = self._convert_cells(X)
        with open_call_context():
            return self.tables_.transform(cells)

    def inverse_transform(self, X: Any) -> Array:
        cells = self._check_numeric_input(X)
        with open_call_context():
            return self.tables_.invert_scores(cells)
