"""Make an indefinite correlation matrix positive semidefinite.

Sine transforms, pairwise deletion and the tie correction all work entry by entry, and so can leave
negative eigenvalues. The neighbourhood lasso is then unbounded, and glasso may have no solution.
"""

import numpy as np

from npgraph.core import Array
from npgraph.runtime import run_on_worker

# Above this the eigenvalues cost more than the fit, and solvers certify a stationary point instead.
MAX_REPAIRED_SIZE = 2000

_EIGENVALUE_TOLERANCE = 1e-9


def repair_correlation(matrix: Array) -> tuple[Array, str | None]:
    """Clip negative eigenvalues and restore the unit diagonal. Also return a note, if needed."""
    if run_on_worker(lambda: _is_semidefinite(matrix)):
        return matrix, None
    repaired, min_eigenvalue = run_on_worker(lambda: _clip_eigenvalues(matrix))
    return repaired, (
        f"The correlation matrix was indefinite (smallest eigenvalue {min_eigenvalue:.2g}), so its "
        f"negative eigenvalues were clipped; no entry moved by more than "
        f"{np.abs(repaired - matrix).max():.2g}."
    )


def _is_semidefinite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix + _EIGENVALUE_TOLERANCE * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True


def _clip_eigenvalues(matrix: Array) -> tuple[Array, float]:
    """Set negative eigenvalues to 0 and rescale. Also return the original minimum eigenvalue."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_negative = eigenvalues < 0
    correction = eigenvectors[:, is_negative] * np.sqrt(-eigenvalues[is_negative])
    clipped = matrix + correction @ correction.T
    scale = np.sqrt(np.diag(clipped))
    clipped /= np.outer(scale, scale)
    np.fill_diagonal(clipped, 1)
    return clipped, float(eigenvalues[0])
