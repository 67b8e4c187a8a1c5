"""The gguf package, which makes the quantized inputs and decodes them."""

import zlib

import gguf
import numpy as np
from safetensors.numpy import load_file
from serve import serve

TENSORS, ROW = 16, 4096


def decode(path: str) -> list[np.ndarray]:
    return [gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors]


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def copy(source: str, path: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    for name, array in sorted(load_file(source).items()):
        writer.add_tensor(name, array)
    finish(writer)


def make(path: str, name: str, count: str) -> None:
    """Write `count` random values, and beside them the CRC of what they decode to."""
    kind = gguf.GGMLQuantizationType[name]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama")
    crc = 0
    for i in range(TENSORS):
        blocks = random.integers(0, 256, (int(count) // TENSORS // length, size), np.uint8)
        # Blocks start with float16 scales, which are made small and normal, as in a model.
        blocks[:, [1, 3]] = 0x20
        rows = blocks.reshape(-1, ROW // length * size)
        writer.add_tensor(f"layer{i:02}", rows, raw_dtype=kind)
        crc = zlib.crc32(gguf.dequantize(rows, kind).data, crc)
    finish(writer)
    with open(f"{path}.crc", "w", encoding="ascii") as file:
        print(crc, file=file)


if __name__ == "__main__":
    serve(decode, copy, make)
