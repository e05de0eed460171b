"""The error that stands for a user's mistake."""


class UserError(ValueError):
    """Bad input or settings. The command line prints the message alone and exits with status 2."""


def require(condition: object, message: str) -> None:
    """Raise a `UserError` with `message` unless `condition` holds."""
    if not condition:
        raise UserError(message)
