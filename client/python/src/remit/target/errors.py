"""The helper's own errors."""


class JournalError(Exception):
    """The journal cannot be made, opened or trusted."""


class NoAnswer(Exception):
    """No true answer can be given. Remit gets an error status with this text, so it must hold no secret."""


class Misfit(Exception):
    """A payload does not fit a function. The text is sent to Remit, and holds none of the payload's values."""
