"""The application and its wiring, the guard in front of it, and the processes that run it."""
