"""Load the data that the public functions accept: a table, or a correlation matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from npgraph.core import Finding, FindingKind, Name, match_names
from npgraph.core.names import convert_to_names
from npgraph.correlation.matrix import Correlation
from npgraph.data import Dataset
from npgraph.data.compositions import assign_parts, parse_compositions
from npgraph.data.containers import COMPOSITION, select_layer
from npgraph.data.dataset import reject_symmetric_matrix
from npgraph.data.missing import MissingValues
from npgraph.data.roles import assign_roles
from npgraph.data.suggestions import add_suggestions
from npgraph.data.variables import Coding
from npgraph.estimation.arguments import Names, Options
from npgraph.estimation.plan import CategoryRole
from npgraph.results.diagnostics import build_exclusion_findings
from npgraph.results.wording import emit_warnings

Source = Dataset | Correlation


def load_source(data: Any, roles: Options, detect_subject: bool, by: Sequence[Name] = ()) -> Source:
    """Return the validated table, or the correlation matrix conditioned on the covariates."""
    if isinstance(data, Dataset):
        return data
    data, compositional = select_layer(data, roles.get("layer")), roles.get("compositional")
    if compositional is None and isinstance(data, pd.DataFrame):
        compositional = [name for name in data.attrs.get(COMPOSITION, ()) if name in data] or None
    covariates, compositions = roles.get("covariates"), parse_compositions(compositional)
    if isinstance(data, Correlation):
        for role in (
            "subject",
            "time",
            "nominal",
            "levels",
            "missing",
            "keep",
            "compositional",
            "selected_on",
        ):
            if (value := roles.get(role)) is not None and value is not False:
                raise ValueError(f"{role} needs the rows, not a Correlation. Pass the table.")
        return data.condition_on(names) if (names := convert_to_names(covariates)) else data
    coding = Coding(
        convert_to_names(roles.get("nominal")),
        roles.get("levels"),
        MissingValues.from_argument(roles.get("missing")),
        convert_to_names(roles.get("keep")),
        ["*"] if compositions is None else [name for names in compositions for name in names],
    )
    time = convert_to_names(roles.get("time"))
    dataset = assign_roles(data, covariates, roles.get("subject"), time, coding, detect_subject, by)
    reject_symmetric_matrix(dataset)
    if not roles.get("keep_blank_rows"):
        dataset = dataset.drop_blank_rows()
    dataset = add_suggestions(dataset)
    emit_warnings(f for f in dataset.findings if f.kind is FindingKind.SUM_SELECTION)
    return dataset if compositions == [] else assign_parts(dataset, compositions)


def assign_category_role(role: CategoryRole, dataset: Dataset) -> Dataset:
    if role == "nodes" or not len(dataset.nominal_indices):
        return dataset
    if role == "nothing" or dataset.count_levels() > dataset.n / 2:
        dataset = dataset.drop_categories()
    else:
        names = [dataset.names[j] for j in dataset.nominal_indices]
        finding = Finding(FindingKind.NOMINAL_COVARIATES, columns=names)
        dataset = dataset.condition_on_categories().add_findings(finding)
    if not dataset.d:
        raise ValueError(
            "data has no numeric column, and this fit takes no categories as nodes. If answers "
            "have an order, give it in levels (--levels)."
        )
    return dataset


def assign_selection(dataset: Dataset, selected_on: Names, detect: bool) -> Dataset:
    """Mark the columns on whose sum the rows were selected: those named, or else those detected."""
    detected = [f for f in dataset.findings if f.kind is FindingKind.SUM_SELECTION]
    if selected_on is not None:
        if not detect:
            raise ValueError(
                "selected_on does not apply to a forest, a given penalty, a named correlation "
                "with a classical selector, or without='selection'. Drop it, or change that."
            )
        indices = match_names(convert_to_names(selected_on), dataset.names, "selected_on")
        if len(names := [dataset.names[j] for j in indices]) < 3:
            raise ValueError(f"selected_on takes the 3 or more columns of a sum; got {names}.")
    elif not (names := detected[0].fields["columns"] if detected and detect else []):
        return dataset
    finding = Finding(FindingKind.SELECTION_CORRECTION, columns=names)
    return replace(dataset, selected_on=tuple(names)).add_findings(finding)


def require_rows(source: Source) -> Dataset:
    if isinstance(source, Correlation):
        raise ValueError("This needs the rows, not a Correlation. Pass the table.")
    return source


def warn_of_changes(source: Source, *findings: Finding) -> None:
    """Warn of what was excluded or recoded, for a result that has no summary."""
    if isinstance(source, Dataset):
        changes = filter(_needs_warning, source.findings)
        findings = (*build_exclusion_findings(source.excluded), *changes, *findings)
    emit_warnings(findings)


def _needs_warning(finding: Finding) -> bool:
    if finding.kind is FindingKind.COUNT_MODEL:
        return finding.fields["is_detected"]
    return finding.kind is not FindingKind.SUM_SELECTION  # `load_source` has warned of it.
