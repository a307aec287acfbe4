import io
import struct
from random import Random

from harness.sweep.kernel.writelog import MARK_OFFSET, read_epochs

A, B, JOURNAL = b"a" * 4096, b"b" * 4096, b"j" * 4096


def entry(offset=0, data=b"", flags=0):
    return struct.pack("<QQQQ", offset // 512, len(data) // 512, flags, 0).ljust(512, b"\0") + data


MARK, FLUSH = entry(MARK_OFFSET, bytes(512)), entry(flags=1)


def test_a_log_is_split_at_flushes_and_its_writes_at_blocks():
    first, second = read_epochs(io.BytesIO(MARK + entry(3584, A) + MARK + FLUSH + FLUSH + MARK + entry(0, B)))
    assert [(piece.offset, len(piece.data), piece.marks) for piece in first.pieces] == [(3584, 512, 1), (4096, 3584, 1)]
    assert (first[1:], second[1:]) == ((0, 2), (2, 3))


def test_data_lands_block_by_block_and_the_file_systems_records_together():
    (epoch,) = read_epochs(io.BytesIO(entry(0, A + B) + entry(8192, JOURNAL * 2)))
    cuts = {b"".join(piece.data[:1] for piece in each) for each in epoch.partial({A, B}, 99, Random(0))}
    assert cuts == {b"a", b"ab", b"ajj", b"bjj", b"jj"}
    assert len(epoch.partial({A, B}, 2, Random(0))) == 2
