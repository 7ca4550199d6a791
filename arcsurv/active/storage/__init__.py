"""The session file: writing a study's steps, and rebuilding the study from them and its data."""
