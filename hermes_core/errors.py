"""Failures that the user can act on."""


class Failure(Exception):
    """Its text is the line to print: what failed, the cause and, where there is one, the next step."""


def cause(error: BaseException) -> str:
    """Returns the error in one line, without Python's decoration."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if getattr(error, "sqlite_errorname", "") == "SQLITE_CORRUPT":
        # SQLite says "malformed" for a failed read too. Only `health.examine` can tell which it was.
        return "SQLite could not read one of its pages"
    if getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_SHMSIZE":
        # Even a reader must make the -shm file, and SQLite calls its failure to grow only an I/O error.
        return "the disk is full, or refuses to write"
    return " ".join(str(error).split()) or type(error).__name__
