"""Plots of arrays and tables. Nothing here knows a model, and matplotlib loads on first use."""
