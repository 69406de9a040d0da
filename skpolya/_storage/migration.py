"""Reading format 1, which releases 0.1.0 and 0.2.0 wrote.

Such a pickle names private classes in modules that no longer exist. `serve_old_names` puts
stand-ins under those names, which only hold their fields, and `from_format_1` turns them into the
plain records of format 2. No other module knows the old names.
"""

import sys
from collections import namedtuple
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np

type Fields = dict[str, Any]

_ESTIMATORS = ("PolyaForestDensity", "SplinePolyaTreeDensity")
# For each old module, its classes and the kinds of record that they become.
_OLD_MODULES: dict[str, dict[str, str]] = {
    "_estimators.estimators": {},
    "_densities": {},
    "_densities.domain": {"Domain": "domain"},
    "_densities.frame": {"Frame": "frame"},
    "_densities.joint": {"Joint": "joint"},
    "_densities.mapped": {
        "Mapped": "mapped",
        "NormalScores": "normal scores",
        "Standardised": "standardised",
    },
    "_densities.model": {"Model": "model"},
    "_densities.paper": {
        "HistogramPosterior": "histogram posterior",
        "PaperPosterior": "paper posterior",
        "SplinePosterior": "spline posterior",
    },
    "_densities.plane": {"Plane": "plane"},
    "_densities.posterior": {
        "ColumnPosterior": "column posterior",
        "PlanePosterior": "plane posterior",
    },
    "_densities.student": {"StudentMixture": "student mixture"},
    "_densities.table": {"Table": "table"},
    "_math": {},
    "_math.bases": {"Base": "base measure"},
    "_math.splines": {"Splines": "splines"},
    "_sampling": {},
    "_sampling.chains": {"Recipe": "recipe"},
}
_NEW_PARAMETERS = {
    "categorical_features": "from_dtype",
    "resolution": "auto",
    "autocorrelation_time": 1.0,
}
_TUPLE_FIELDS = {
    "frame": "centre scale window periodic poles",
    "recipe": "spline degree n_trees floor concentration",
}


@cache
def _stand_in(kind: str) -> type:
    bases = (namedtuple("Old", _TUPLE_FIELDS[kind]),) if kind in _TUPLE_FIELDS else ()
    return type("Old", bases, {"old_kind": kind})


def _old_class(module: str, name: str) -> type:
    if name in _OLD_MODULES[module]:
        return _stand_in(_OLD_MODULES[module][name])
    if module == "_estimators.estimators" and name in _ESTIMATORS:
        return getattr(sys.modules["skpolya"], name)
    raise AttributeError(name)


def serve_old_names() -> None:
    """Let pickle find the modules and classes of format 1."""
    for name in _OLD_MODULES:
        module = sys.modules[f"skpolya.{name}"] = ModuleType(f"skpolya.{name}")
        vars(module)["__getattr__"] = partial(_old_class, name)


def _domain(old: Fields) -> Fields:
    return old | {"n_levels": np.zeros(len(old["bounds"]), int)}


def _recipe(old: Fields) -> Fields:
    """Add the constants of the prior, which format 1 left in the code."""
    return old | {
        "constants": {
            "kind": "prior constants",
            "least_concentration": 0.5,
            "concentration_ratio": 4.0,
            "max_states": 10,
            "drift": 0.4,
            "step_odds": 0.45,
            "fall_odds": 0.03,
            "to_rigid": 0.1,
            "from_rigid": 0.01,
            "rigid_root": 0.2,
            "seam_concentration": 2.0,
            "forest_degree": 2,
            "spline_degree": 3,
            "n_shifts": 2,
            "bins_per_leaf": 4,
            "hidden_concentration": np.inf,
        }
    }


def _cells(atoms: Any, bounds: Any, periodic: bool) -> Fields:
    """A point mass was a narrow normal: a very short cell with soft edges."""
    values, deviations, shares = atoms
    half = np.maximum(1e-3 * deviations, np.spacing(np.abs(values)))
    return {
        "kind": "cells",
        "values": values,
        "lows": values - half,
        "highs": values + half,
        "softness": deviations,
        "shares": shares,
        "bounds": bounds,
        "periodic": periodic,
    }


def _column_posterior(old: Fields) -> Fields:
    cells = _cells(old.pop("atoms"), old.pop("bounds"), old["frame"]["periodic"])
    return old | {"cells": cells}


def _model(old: Fields) -> Fields:
    """Add the recordings. Of those, format 1 knew only the point masses of a single column."""
    domain, no_atoms = old["domain"], np.zeros((3, 0))
    has_atoms = (old["posterior"] or {}).get("kind") == "column posterior"
    recordings = tuple(
        {
            "kind": "recording",
            "cells": old["posterior"]["cells"]
            if has_atoms
            else _cells(no_atoms, bounds, bool(wraps)),
            "levels": np.zeros(0),
            "ranges": np.zeros((2, 0)),
            "unit": 0.0,
            "extremes": np.array([-np.inf, np.inf]),
            "resolution": 0.0,
        }
        for bounds, wraps in zip(domain["bounds"], domain["periodic"], strict=True)
    )
    return old | {"recordings": recordings}


def _normal_scores(old: Fields) -> Fields:
    start = old.pop("knee")
    return old | {"stretch_start": start}


_CONVERTERS: dict[str, Callable[[Fields], Fields]] = {
    "normal scores": _normal_scores,
    "domain": _domain,
    "model": _model,
    "plane posterior": lambda old: old | {"tilt": None, "widening": 1.0},
    "recipe": _recipe,
    "column posterior": _column_posterior,
}


def _converted(value: Any) -> Any:
    if hasattr(value, "old_kind"):
        fields = value._asdict() if value.old_kind in _TUPLE_FIELDS else vars(value)
        record = {"kind": value.old_kind} | {key: _converted(part) for key, part in fields.items()}
        return _CONVERTERS.get(value.old_kind, dict)(record)
    return tuple(map(_converted, value)) if isinstance(value, tuple) else value


def _schema(state: Fields) -> Fields:
    """Describe the training table, which format 1 knew only as columns of floats."""
    floats = {"kind": "dtype", "name": "float64", "levels": np.zeros(0, object)}
    return {
        "kind": "schema",
        "library": "numpy",
        "labels": state.get("feature_names_in_"),
        "dtypes": (floats,) * state["n_features_in_"],
        "categories": (None,) * state["n_features_in_"],
    }


def from_format_1(state: Fields) -> Fields:
    """Return the state of format 2 for the attributes of an estimator in format 1."""
    attributes = {key: state[key] for key in state if key not in ("_model", "_sklearn_version")}
    attributes |= _NEW_PARAMETERS
    records = {}
    if "_model" in state:
        records["_model"] = _converted(state["_model"])
        records["_schema"] = _schema(state)
        attributes["autocorrelation_time_"] = 1.0
    return {"format": 2, "attributes": attributes, "records": records}
