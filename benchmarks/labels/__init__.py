"""How many labels a study saves, and how true its risks and intervals are."""
