"""Validate the arguments of `estimate`, and resolve names to methods and selectors."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from npgraph.core import check_count, check_number, resolve_option
from npgraph.correlation.kinds import Kind, check_kind
from npgraph.estimation.prior import Prior
from npgraph.methods import MB, METHODS, Auto, Glasso, Method
from npgraph.selection import FDR, SELECTORS, Selector

CategoryRole = Literal["nodes", "covariates", "nothing"]

ADAPTATIONS = "factors", "odds", "subjects", "order", "scale", "selection", "shortcuts"

_DEFAULTS = {"correlation": "auto", "penalize_diagonal": False}
_WEIGHT_ADAPTATIONS = "factors", "odds"
_METHOD_ARGUMENTS = sorted({name for method in METHODS.values() for name in method.arguments})


@dataclass(frozen=True, eq=False)
class FitPlan:
    """Everything about a fit but the data. At most one of selector and sparsity is set."""

    method: Method
    kind: Kind | None
    selector: Selector | None
    sparsity: float | None  # the penalty, or a forest's size
    prior: Prior
    seed: int
    without: tuple[str, ...]  # the adaptations that the user turned off
    hidden: int | str

    @property
    def adaptations(self) -> frozenset[str]:
        """The enabled adaptations.

        A given penalty, or a named correlation under another selector, solves the published
        problem, so it enables only those that affect the weights.
        "blocks" is the part of "order" that concerns only resamples, so it applies even then.
        "clusters" is the part of "subjects" that sets the effective sample size. Only the
        default's tests can allow for the noise of "counts".
        """
        is_classical = self.sparsity is not None or (
            self.kind and not isinstance(self.selector, FDR)
        )
        allowed = _WEIGHT_ADAPTATIONS if is_classical else ADAPTATIONS
        blocks = [] if "order" in self.without else ["blocks"]
        enabled = frozenset([*allowed, *blocks]).difference(self.without)
        if isinstance(self.selector, FDR) and not self.kind and self.without != ADAPTATIONS:
            enabled |= {"counts"}
        if not self.method.uses_correlation:
            enabled -= {"selection"}
        return enabled | {"clusters"} if "subjects" in enabled else enabled

    @property
    def single_fit_adaptations(self) -> frozenset[str]:
        """Those for a caller that draws no resamples, where only a selector can need blocks."""
        is_unused = self.selector and not self.selector.needs_rows and "order" in self.adaptations
        return self.adaptations - {"blocks"} if is_unused else self.adaptations

    @property
    def category_role(self) -> CategoryRole:
        """The role of nominal columns. The default's tests take them as nodes if S is of scores."""
        has_scores = isinstance(self.kind, str | None) and self.kind != "kendall"
        is_tested = isinstance(self.selector, FDR) and has_scores and not self.method.is_marginal
        return "nodes" if is_tested or self.method.takes_categories else "covariates"

    def collect_settings(self) -> dict[str, Any]:
        selector = asdict(self.selector) if self.selector else {}
        is_size = self.sparsity is not None and "n_edges" in self.method.arguments
        size = {"n_edges": self.sparsity} if is_size else {}
        prior: dict[str, Any] = dict.fromkeys(self.prior.list_arguments(), True)
        changed = {"without": list(self.without), "hidden": self.hidden}
        prior |= {key: value for key, value in changed.items() if value}
        return {**asdict(self.method), **selector, **size, **prior, "seed": self.seed}


def build_plan(options: Mapping[str, Any]) -> FitPlan:
    """Build the plan from a public function's arguments. Passing a default equals omitting it."""
    arguments = {name: value for name, value in options.items() if not _is_default(name, value)}
    method, sparsity = _resolve_method(arguments), None
    if "correlation" in arguments:
        check_kind(arguments["correlation"])
    if "penalty" in arguments:
        sparsity = check_number("penalty", arguments["penalty"], 0)
    if "n_edges" in arguments:
        sparsity = check_count("n_edges", arguments["n_edges"], 0)
    selector = _resolve_selector(arguments, method, is_fixed=sparsity is not None)
    if isinstance(method, Auto) and not isinstance(selector, FDR):
        method = MB()
    seed = check_count("seed", arguments.get("seed", 0), 0)
    without, hidden = (
        _parse_disabled_adaptations(arguments.get("without", ())),
        arguments.get("hidden", 0),
    )
    hidden = hidden if hidden == "auto" else check_count("hidden, unless it is 'auto',", hidden, 0)
    if hidden:
        _require_setting(isinstance(selector, FDR), "hidden", "select='fdr'")
    return FitPlan(
        method,
        arguments.get("correlation"),
        selector,
        sparsity,
        Prior.from_options(arguments),
        seed,
        without,
        hidden,
    )


def _is_default(name: str, value: Any) -> bool:
    return value is None or (isinstance(value, str | bool) and value == _DEFAULTS.get(name))


def _parse_disabled_adaptations(names: Iterable[str] | str) -> tuple[str, ...]:
    choices = {**{name: (name,) for name in ADAPTATIONS}, "all": ADAPTATIONS}
    groups = (
        resolve_option("without", name, choices)
        for name in ([names] if isinstance(names, str) else names)
    )
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _resolve_method(arguments: Mapping[str, Any]) -> Method:
    method = arguments.get("method", "auto")
    if not isinstance(method, Method):
        method = resolve_option("method", method, METHODS)()
    for name in _METHOD_ARGUMENTS:
        if name in arguments and name not in method.arguments:
            supporting_methods = [
                repr(key)
                for key, other in METHODS.items()
                if name in other.arguments and other is not Auto
            ]
            _require_setting(False, name, f"method={' or '.join(supporting_methods)}")
    if "penalize_diagonal" in arguments:
        return Glasso(arguments["penalize_diagonal"])
    return method


def _resolve_selector(
    arguments: Mapping[str, Any], method: Method, is_fixed: bool
) -> Selector | None:
    select = arguments.get("select", None if is_fixed or method.default_selector else "fdr")
    if select is not None:
        _require_setting(not is_fixed, "select", "no penalty or n_edges given")
        if not isinstance(select, Selector):
            select = resolve_option("select", select, SELECTORS)()
        alternative = f"a method other than {method.name!r}"
        _require_setting(method.accepts_selector(select), f"select={select.name!r}", alternative)
    if "level" in arguments:
        _require_setting(isinstance(select, FDR), "level", "select='fdr'")
        return replace(select, level=arguments["level"])
    return select


def _require_setting(applies: bool, argument: str, setting: str) -> None:
    if not applies:
        raise ValueError(f"{argument} applies only with {setting}. Drop it, or change that.")
