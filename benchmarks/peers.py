"""Calls to the peers, and checks of accuracy that do not rely on either side's own word."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from subprocess import PIPE

import numpy as np
from joblib import cpu_count
from scipy import sparse

from benchmarks.inputs import UnavailableError

CORES = cpu_count()
RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def fit_huge_path(values, method, penalties):
    import pyhuge

    return pyhuge.huge(values, lambda_=penalties, method=method, verbose=False, input_type="data")


def select_huge_graph(values, method="mb", criterion=None):
    """Run pyhuge's nonparanormal pipeline at its defaults."""
    import pyhuge

    scores = pyhuge.huge_npn(np.asarray(values), verbose=False)
    path = pyhuge.huge(scores, method=method, verbose=False, input_type="data")
    return pyhuge.huge_select(path, criterion, n_jobs=CORES, verbose=False)


def run_huge_tests(values, kind="Nonparanormal"):
    """p-values of the Wald test, on the precision that glasso and its default selector give."""
    import pyhuge

    chosen = select_huge_graph(values, "glasso")
    if kind == "Gaussian":
        values = pyhuge.huge_npn(values, verbose=False)
        values = (values - values.mean(axis=0)) / values.std(axis=0)
    return pyhuge.huge_inference(values, chosen.opt_icov, chosen.refit, type_=kind, method="wald").p


def fit_latent_glasso(values):
    """Return the edges of GGLasso's latent model, selected by EBIC on its default grids."""
    from gglasso.problem import glasso_problem

    problem = glasso_problem(np.corrcoef(values.T), len(values), latent=True)
    with contextlib.redirect_stdout(None):
        problem.model_selection()
    return problem.solution.adjacency_


def solve_with_highs(matrix, j, penalty, regression):
    """Column j of CLIME, or node j's Dantzig regression; None if it is infeasible."""
    from scipy.optimize import linprog

    kept = np.delete(np.arange(len(matrix)), [j] if regression else [])
    target = matrix[j, kept] if regression else (kept == j) * 1.0
    both = np.hstack([matrix[np.ix_(kept, kept)], -matrix[np.ix_(kept, kept)]])
    limits = np.concatenate([penalty + target, penalty - target])
    result = linprog(np.ones(2 * len(kept)), np.vstack([both, -both]), limits, method="highs")
    return result.x[: len(kept)] - result.x[len(kept) :] if result.status == 0 else None


def compute_scipy_kendall(values, pairs):
    from scipy.stats import kendalltau

    chosen = itertools.islice(itertools.combinations(range(values.shape[1]), 2), pairs)
    return {(j, k): kendalltau(values[:, j], values[:, k]).statistic for j, k in chosen}


def compute_glasso_residual(matrix, precision, penalty, penalize_diagonal=True):
    precision = precision.toarray() if sparse.issparse(precision) else precision
    gradient = np.linalg.inv(precision) - matrix
    bounds = penalty * (1 - np.eye(len(matrix)) * (not penalize_diagonal))
    violations = np.where(
        precision != 0, np.abs(gradient - bounds * np.sign(precision)), np.abs(gradient) - bounds
    )
    return violations.max()


def add_penalty_grid(values):
    """Return the values, and ten penalties from their largest correlation to a tenth of it."""
    largest = np.abs(np.triu(np.corrcoef(values.T), 1)).max()
    return values, np.geomspace(largest, largest / 10, 10)


class GlassoFast:
    """R's glassoFast in a process that stays open, so that starting R is not counted."""

    def __init__(self, values, penalties):
        probe = [RSCRIPT, "-e", "library(glassoFast)"]
        if not shutil.which(RSCRIPT) or subprocess.run(probe, capture_output=True).returncode:
            raise UnavailableError("glassoFast is not installed")
        self.directory, self.d = tempfile.TemporaryDirectory(), values.shape[1]
        np.asarray(values, float).tofile(f"{self.directory.name}/table")
        penalties.tofile(f"{self.directory.name}/penalties")
        script = Path(__file__).with_name("glassofast.R")
        command = [RSCRIPT, script, self.directory.name, *map(str, values.shape)]
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)
        self.run("wait")

    def run(self, command_name):
        print(command_name, file=self.process.stdin, flush=True)
        if self.process.stdout.readline() != "done\n":
            raise RuntimeError("R has stopped.")
        return self

    @property
    def icov(self):
        self.run("save")
        return np.fromfile(f"{self.directory.name}/precisions").reshape(-1, self.d, self.d)
