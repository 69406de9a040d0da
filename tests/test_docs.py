"""The code in the README and the manual runs."""

import doctest
import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "docs/index.md",
    "docs/guide.md",
    "docs/tables.md",
    "docs/recorded.md",
    "docs/kernel_density.md",
    "docs/paper.md",
    "docs/answers.md",
    "docs/forest.md",
]


@pytest.mark.parametrize("page", PAGES)
def test_a_page(page):
    matplotlib.use("agg")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_docstring_example(Estimator):
    example = doctest.DocTestParser().get_doctest(Estimator.__doc__, {}, "example", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 4)
