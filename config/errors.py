"""Failures whose message is meant for the user."""


class UserError(Exception):
    """Something that the user can put right; it is shown without a traceback."""


class InvalidInput(UserError, ValueError):
    """Something that a user wrote is wrong."""


class Refusal(UserError):
    """A request that is not carried out, with the HTTP status that says why."""

    def __init__(self, status: int, message: str, details: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.details = details or {}  # for a client that acts on them
