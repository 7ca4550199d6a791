"""Standard errors, intervals and tests, for any regression."""
