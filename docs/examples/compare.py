"""
Against a tuned KernelDensity
=============================

Held-out log density (higher is better) and time, on the Wisconsin breast cancer measurements that
scikit-learn bundles. KernelDensity searches 20 bandwidths; skpolya has nothing to tune.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import scale

from skpolya import PolyaForestDensity, SplinePolyaTreeDensity

X = scale(load_breast_cancer().data)
folds = KFold(5, shuffle=True, random_state=0)
search = GridSearchCV(KernelDensity(), {"bandwidth": np.geomspace(0.01, 2, 20)})
models = {
    "GridSearchCV(KernelDensity)": search,
    "PolyaForestDensity": PolyaForestDensity(),
    "SplinePolyaTreeDensity": SplinePolyaTreeDensity(),
}

for title, columns in [("one column (mean area)", [3]), ("first five columns", [0, 1, 2, 3, 4])]:
    print(f"\n{title:30}{'nats a row':>12}{'ms a fold':>12}")
    for name, model in models.items():
        result = cross_validate(model, X[:, columns], cv=folds)
        seconds = np.mean(result["fit_time"] + result["score_time"])
        print(f"{name:30}{result['test_score'].sum() / len(X):12.3f}{1000 * seconds:12.0f}")
