"""The design matrix: its moments and products, whatever holds it."""
