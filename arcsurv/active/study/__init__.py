"""The durable study: its cohort, its events and its file."""
