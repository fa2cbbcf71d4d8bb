"""Writes traces that no program would, following docs/trace-format.md."""

import struct

CHUNK = 64 * 1024
CHUNK_HEADER = 256
DEFINITIONS, EVENTS = 1, 2  # Lanes.
LARGEST = 2**64 - 1


def _crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _checksum(lane, sequence, payload):
    padded = payload + bytes(8 - len(payload) % 8)
    crc = 0xFFFFFFFF
    for byte in struct.pack("<II", sequence, lane) + padded + struct.pack("<H", len(payload)):
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc


def _long(value):
    """The nine-byte form, which is the same whether or not a field is scaled."""
    return struct.pack("<BQ", 0, value)


def _varint(value):
    length = max(-(-value.bit_length() // 7), 1)
    return _long(value) if length > 8 else ((2 * value + 1) << length - 1).to_bytes(length, "little")


def _definition(kind, *fields):
    body = b"".join(_varint(len(f)) + f.encode() if isinstance(f, str) else _varint(f) for f in fields)
    return struct.pack("<BH", kind, len(body)) + body


def process(rank="", ranks=0):
    return _definition(1, 7, 1, "node", "forged", "run", rank, ranks, "job" if rank else "")


def anchor(ticks, nanoseconds):
    return _definition(3, ticks, nanoseconds, nanoseconds)


def string(number, text):
    return _definition(4, number, text)


def python_frame(number, caller):
    return _definition(6, number, caller, 1, 0, 0, 1, 1, 1)


def device(number, capacity=1 << 30, page=1 << 21):
    return _definition(7, number, 0, 0, "GPU-0", "Card", capacity, page)


def allocation(size=4096, stack=1, api=1, on_device=1, after=1, duration=1):
    """Its address is a page past the chunk's previous one."""
    fields = [_varint(2 * after), _varint(duration), _long(2 << 21), _long(size), *map(_varint, (stack, api))]
    return b"\x02" + _varint(0b10111111) + b"".join(fields) + _varint(on_device)


BASICS = [anchor(0, 1), anchor(10**6, 10**9), string(1, "name"), python_frame(1, 0), device(1)]


def _payloads(records):
    payload = bytearray()
    for record in records:
        if len(payload) + len(record) > CHUNK - 2 * CHUNK_HEADER:
            yield bytes(payload)
            payload.clear()
        payload += record
    yield bytes(payload)


def write(path, lanes, claimed_chunks=None, length=None):
    """`lanes` has each lane's records by its number. What is not written is a hole."""
    chunks = [(lane, *chunk) for lane, records in lanes.items() for chunk in enumerate(_payloads(records))]
    path.parent.mkdir(exist_ok=True)
    with path.open("wb", buffering=0) as file:
        file.write(struct.pack("<8sHHIQ", b"VRAMTRC\n", 1, 0, 2, claimed_chunks or len(chunks)))
        for index, (lane, sequence, payload) in enumerate(chunks, 1):
            commit = struct.pack("<HBBI", len(payload), 0, 0xFF, _checksum(lane, sequence, payload))
            file.seek(index * CHUNK)
            file.write((commit + struct.pack("<II", lane, sequence)).ljust(CHUNK_HEADER, b"\0") + payload)
        file.truncate(length or (1 + len(chunks)) * CHUNK)
    return path
