"""Pictures of a fitted density."""
