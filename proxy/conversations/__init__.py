"""Which conversation a request belongs to, across turns, workers and restarts."""
