"""Markdown tables and plots for the documentation."""

from pathlib import Path

import pandas as pd
lazy from matplotlib.figure import Figure

FRAGMENTS = Path(__file__).parents[1] / "docs" / "results"


def write_table(name, frame, formats="{}", note=None):
    """Write a frame and its index as a Markdown table, with a dash for each missing value.

    ``formats`` is a format string or a function for every column, or a dict of them by column.
    """
    if not isinstance(formats, dict):
        formats = dict.fromkeys(frame, formats)
    columns = [[_cell(value, formats.get(key, "{}")) for value in frame[key]] for key in frame]
    labels = frame.index.to_frame()
    lines = [
        [*labels, *frame],
        [":--"] * labels.shape[1] + ["--:"] * frame.shape[1],
        *zip(*(labels[key].map(_label) for key in labels), *columns, strict=True),
    ]
    text = "".join(f"| {' | '.join(map(_label, line))} |\n" for line in lines)
    _path(f"{name}.md").write_text(text + (f"\n{note}\n" if note else ""), encoding="utf-8")


def pivot(frame, index, columns, values):
    """Means of ``values``, with rows and columns in their order of first appearance."""
    means = frame.groupby([*index, columns], sort=False)[values].mean()
    rows = frame.set_index(index).index.unique()
    return means.unstack(columns).reindex(index=rows, columns=frame[columns].unique())


def figure(n_panels):
    """Return a row of axes, to be passed to ``write_figure``."""
    return Figure((3.2 * n_panels + 1, 4.5), layout="constrained").subplots(1, n_panels)


def write_figure(name, axes):
    handles, labels = axes[0].get_legend_handles_labels()
    axes[0].figure.legend(handles, labels, loc="outside lower center", ncols=8, frameon=False)
    axes[0].figure.savefig(_path(f"{name}.png"), dpi=110)


def duration(seconds):
    return _with_unit(seconds * 1e6, ("µs", "ms", "s"))


def size(n_bytes):
    return _with_unit(n_bytes, ("B", "kB", "MB", "GB"))


def significant(value):
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,g}"


def _with_unit(value, units):
    for unit in units:
        if value < 999.5 or unit == units[-1]:
            break
        value /= 1000
    return f"{significant(value)} {unit}"


def _cell(value, form):
    if pd.isna(value):
        return "–"
    return form(value) if callable(form) else form.format(value)


def _label(value):
    return f"{value:,}" if pd.api.types.is_integer(value) else str(value)


def _path(filename):
    FRAGMENTS.mkdir(parents=True, exist_ok=True)
    return FRAGMENTS / filename
