"""Laws of one column: the table that holds one, its summaries, and bands."""
