class LocacError(Exception):
    """Its message names the cause and the way out, and is shown as it is, without a traceback."""


def reason_of(error: BaseException) -> str:
    """The cause in a few words, without the errno and path that `str(OSError)` adds."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) or type(error).__name__
