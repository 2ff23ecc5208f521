"""Compress the values that the main process stores or forwards without reading them."""

import pickle
from compression import zstd
from typing import NamedTuple, cast

import pyarrow as pa


class Payload[Value](NamedTuple):
    content: bytes

    def decode_value(self) -> Value:
        # Given the size, Arrow decompresses three times as fast as `zstd.decompress`, which grows its buffer.
        byte_count = zstd.get_frame_info(self.content).decompressed_size
        return cast("Value", pickle.loads(pa.decompress(self.content, byte_count, "zstd")))


def encode_payload[Value](value: Value) -> Payload[Value]:
    return Payload(pa.compress(pickle.dumps(value), "zstd", asbytes=True))
