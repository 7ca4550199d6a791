"""A study in memory: its cohort, its steps, and the state in which they leave each row."""
