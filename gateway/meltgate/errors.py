"""The one error that is the user's to cure."""


class UserError(Exception):
    """Bad input. The message names the file, row or key, and the cure; commands exit with 2."""
