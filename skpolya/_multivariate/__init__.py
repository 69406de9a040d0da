"""The default fit of several columns: margins, and the forests that join them."""
