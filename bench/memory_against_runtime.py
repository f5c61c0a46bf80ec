"""Compares the `total_bytes` of `symshape memory` with the resident memory that ONNX Runtime needs for one call.

Usage: memory_against_runtime.py MODEL.onnx [DIM=SIZE ...]. Linux only. Each measurement runs in a new process.
"""

import ctypes
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnxruntime
import symshape

MIB = 2**20
M_MMAP_THRESHOLD = -3


def read_status_bytes(key: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(key))
    return int(line.split()[1]) * 1024


def reset_peak() -> int:
    """Returns the free heap to the system, restarts the high-water mark, and returns the resident bytes."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return read_status_bytes("VmRSS")


def measure_runtime(path: str, sizes: dict[str, int], is_minimal: bool) -> tuple[int, int, int]:
    """The growth of resident memory: at its peak during loading, after loading, and at its peak during the call."""
    inputs = symshape.infer(path).sample_inputs(sizes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if is_minimal:
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        # With a fixed threshold, glibc returns each large block to the system when it is freed.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**16)
        options.add_session_config_entry("session.disable_prepacking", "1")
    baseline = reset_peak() - sum(array.nbytes for array in inputs.values())
    session = onnxruntime.InferenceSession(path, options)
    loading_peak = read_status_bytes("VmHWM")
    loaded = reset_peak()
    session.run(None, inputs)
    return loading_peak - baseline, loaded - baseline, read_status_bytes("VmHWM") - baseline


def main() -> None:
    path = sys.argv[1]
    sizes = {name: int(size) for name, size in (argument.split("=") for argument in sys.argv[2:])}
    memory = symshape.infer(path, dims=sizes).memory()
    if memory.total_bytes is None:
        sys.exit(memory.why_unbounded)
    print(f"symshape: total {memory.total_bytes / MIB:.1f} MiB, of which weights {memory.weight_bytes / MIB:.1f}")
    for label, is_minimal in (("default options", False), ("no arena or prepacking", True)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            loading, loaded, peak = pool.submit(measure_runtime, path, sizes, is_minimal).result()
        print(f"{label}: call {peak / MIB:.1f} MiB, before it {loaded / MIB:.1f}, while loading {loading / MIB:.1f}")


if __name__ == "__main__":
    main()
