"""Who is at risk when, and the partial likelihood that follows from it."""
