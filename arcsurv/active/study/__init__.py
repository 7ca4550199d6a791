"""A study in memory: its steps, and the state in which they leave each row."""
