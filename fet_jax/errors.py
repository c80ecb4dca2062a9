"""The failures that the command line reports in one line."""


class UserError(ValueError):
    """A problem with the user's files, settings or arguments."""


class LineError(UserError):
    """A problem at one line of a file."""

    def __init__(self, path: object, line: int, problem: object) -> None:
        super().__init__(f"{path}:{line}: {problem}")
