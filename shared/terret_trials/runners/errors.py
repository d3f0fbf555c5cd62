"""How a call to the user's code can fail."""


class Crashed(Exception):
    """The code ran and failed. `killed` says that a signal ended it, which may have come from outside."""

    def __init__(self, words: str, killed: bool = False) -> None:
        super().__init__(words)
        self.killed = killed


class Raised(Crashed):
    """The code failed, and its invoker is still sound."""


class Unusable(Exception):
    """The code cannot start, or gave no usable answer. Only `detail` may quote a case."""

    def __init__(self, cause: str, detail: str = "") -> None:
        self.cause = cause
        self.detail = detail
