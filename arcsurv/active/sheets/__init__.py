"""Label sheets: a batch goes out to the expert as .xlsx or .csv, and comes back with outcomes."""
