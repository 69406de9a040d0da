"""The default fit of one column, and its posterior."""
