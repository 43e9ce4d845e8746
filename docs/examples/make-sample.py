"""Usage: make-sample.py FILE. Writes a GGUF file with one random Q4_0 weight."""

import sys

import gguf
import numpy as np


def main(path: str) -> None:
    kind = gguf.GGMLQuantizationType.Q4_0
    values = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    writer = gguf.GGUFWriter(path, "sample")
    writer.add_tensor("weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
