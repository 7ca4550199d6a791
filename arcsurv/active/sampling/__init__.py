"""The statistics of a study: which rows to label, and how to weigh the labels."""
