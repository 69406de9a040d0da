"""What a pickle holds of an estimator: a versioned mapping of plain values."""

from typing import Any

from skpolya._records import from_plain, is_record, to_plain
from skpolya._storage.migration import from_format_1

FORMAT = 3


def to_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the stored form of an estimator's ``attributes``: its parameters and its fit."""
    return {
        "format": FORMAT,
        "attributes": {key: value for key, value in attributes.items() if not is_record(value)},
        "records": {key: to_plain(value) for key, value in attributes.items() if is_record(value)},
    }


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of an estimator that this release or an earlier one stored."""
    if "format" not in state:
        state = from_format_1(state)
    if state["format"] > FORMAT:
        raise ValueError(
            f"This estimator was stored in format {state['format']} by a later release of skpolya; "
            f"this one reads formats up to {FORMAT}. Upgrade skpolya to load it."
        )
    return state["attributes"] | {key: from_plain(each) for key, each in state["records"].items()}
