"""The solver of a penalised regression."""
