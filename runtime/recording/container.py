"""Walk the records of an MCAP file that may be cut short or damaged.

The mcap library's reader stops at the first bad byte and allocates whatever a length field asks for. This one checks
every length against a limit, and looks for the next chunk after damage.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import zstandard
from mcap.opcode import Opcode

MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 16 << 20
MAX_METADATA_BYTES = 8 << 20
MAX_ATTACHMENT_BYTES = 96 << 20

_RECORD = struct.Struct("<BQ")
_CHUNK = struct.Struct("<QQQII4sQ")  # times, plain size, CRC, the name of the compression, stored size
_MESSAGE_START = _RECORD.size + 22
_LENGTH = struct.Struct("<I")
_ZSTD_NAME = b"\x04\x00\x00\x00zstd"
_ZSTD_NAME_AT = _RECORD.size + 28
_SEARCH_BYTES = 1 << 20


class Record(NamedTuple):
    opcode: int
    offset: int
    length: int  # of its body


class Damaged(ValueError):
    """These bytes are not what was written."""


def record_at(file: BinaryIO, offset: int, size: int) -> Record | None:
    """None if the record would end beyond `size`."""
    file.seek(offset)
    head = file.read(_RECORD.size)
    if len(head) < _RECORD.size:
        return None
    opcode, length = _RECORD.unpack(head)
    return Record(opcode, offset, length) if offset + _RECORD.size + length <= size else None


def end_of(record: Record) -> int:
    return record.offset + _RECORD.size + record.length


def body_of(file: BinaryIO, record: Record, max_bytes: int) -> bytes:
    if record.length > max_bytes:
        raise Damaged(f"a record is larger than the limit of {max_bytes >> 20} MiB")
    file.seek(record.offset + _RECORD.size)
    return file.read(record.length)


def read_metadata(file: BinaryIO, record: Record) -> tuple[str, dict[str, str]]:
    body = body_of(file, record, MAX_METADATA_BYTES)
    name, at = _string(body, 0)
    pairs, at = {}, at + _LENGTH.size
    while at < len(body):
        key, at = _string(body, at)
        pairs[key], at = _string(body, at)
    return name, pairs


def attachment_name(file: BinaryIO, record: Record) -> str:
    file.seek(record.offset + _RECORD.size + 16)
    return _string(file.read(256), 0)[0]


def read_attachment(file: BinaryIO, record: Record) -> bytes:
    body = memoryview(body_of(file, record, MAX_ATTACHMENT_BYTES))
    if zlib.crc32(body[:-4]).to_bytes(4, "little") != body[-4:]:
        raise Damaged("its checksum is wrong")
    _, at = _string(body, _string(body, 16)[1])
    return _inflate(body[at + 8 : -4], MAX_ATTACHMENT_BYTES)


def read_chunk(file: BinaryIO, record: Record) -> list[tuple[int, bytes]]:
    """The channel and data of each message."""
    body = memoryview(body_of(file, record, MAX_CHUNK_BYTES))
    try:
        _, _, _, crc, _, _, stored_bytes = _CHUNK.unpack_from(body)
        plain = _inflate(body[_CHUNK.size :], MAX_CHUNK_BYTES)
        if zlib.crc32(plain) != crc or _CHUNK.size + stored_bytes != len(body):
            raise Damaged("its checksum is wrong")
        messages, at = [], 0
        while at < len(plain):
            opcode, length = _RECORD.unpack_from(plain, at)
            end = at + _RECORD.size + length
            if opcode == Opcode.MESSAGE:
                messages.append((plain[at + _RECORD.size], plain[at + _MESSAGE_START : end]))
            at = end
    except (struct.error, IndexError) as error:
        raise Damaged(str(error)) from None
    return messages


def chunk_candidates(file: BinaryIO, offset: int, size: int) -> Iterator[int]:
    """Offsets beyond `offset` that look like the start of a chunk."""
    for start in range(offset + 1 + _ZSTD_NAME_AT, size, _SEARCH_BYTES):
        file.seek(start)
        block, found = file.read(_SEARCH_BYTES + len(_ZSTD_NAME) - 1), -1
        while (found := block.find(_ZSTD_NAME, found + 1)) >= 0:
            yield start + found - _ZSTD_NAME_AT


def _inflate(stored: memoryview, max_bytes: int) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(stored) <= max_bytes:
            raise Damaged(f"it unpacks to more than the limit of {max_bytes >> 20} MiB")
        return zstandard.ZstdDecompressor().decompress(stored)
    except zstandard.ZstdError as error:
        raise Damaged(str(error)) from None


def _string(body: bytes | memoryview, at: int) -> tuple[str, int]:
    try:
        end = at + _LENGTH.size + _LENGTH.unpack_from(body, at)[0]
        return str(body[at + _LENGTH.size : end], "utf-8"), end
    except (struct.error, UnicodeDecodeError) as error:
        raise Damaged(str(error)) from None
