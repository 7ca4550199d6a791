"""Cox models with tt() terms, whose effects change over time."""
