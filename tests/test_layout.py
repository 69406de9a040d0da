"""The package's layout: imports run one way, and each file has its own name."""

import ast
from collections import Counter
from pathlib import Path

import skpolya

FILES = list(Path(skpolya.__file__).parent.rglob("*.py"))
LAYERS = [
    *("_types", "_checks", "_random", "_records", "_arrays", "_parallel"),
    *("_data", "_laws", "_tree", "_base_measures", "_paper", "priors"),
    *("_univariate", "_multivariate", "_model", "_storage", "_estimators", "_display", "__init__"),
]


def test_imports_run_one_way():
    for path in FILES:
        layer = path.relative_to(Path(skpolya.__file__).parent).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("skpolya."):
                imported = node.module.split(".")[1]
                assert LAYERS.index(imported) <= LAYERS.index(layer), (path, node.module)


def test_no_two_files_share_a_name():
    names = Counter(path.stem.strip("_").removesuffix("s") for path in FILES)
    assert [name for name, count in names.items() if count > 1] == ["init"]
