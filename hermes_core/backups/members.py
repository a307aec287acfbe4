"""The names of an archive's members. On Unix a name is any bytes, and a backslash in it is a letter like the others."""

import os
import zipfile
from contextlib import suppress

_UNIX, _UTF8_FLAG = 3, 0x800


class Member(zipfile.ZipInfo):
    """A name that is not UTF-8 is stored as it is, without the flag that says UTF-8, as Info-ZIP stores it."""

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:  # `zipfile` has no public way to do this.
        with suppress(UnicodeEncodeError):
            return self.filename.encode(), self.flag_bits | (0 if self.filename.isascii() else _UTF8_FLAG)
        return self.filename.encode(errors="surrogateescape"), self.flag_bits


def is_from_unix(member: zipfile.ZipInfo) -> bool:
    return member.create_system == _UNIX


def name_of(member: zipfile.ZipInfo) -> str:
    if is_from_unix(member) and not member.flag_bits & _UTF8_FLAG:
        return os.fsdecode(member.orig_filename.encode("cp437"))
    return member.orig_filename
