"""The mathematics on [0, 1), and the base measures that stand beside it."""
