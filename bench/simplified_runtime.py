"""Compares published models after `symshape simplify`, onnxsim and onnxslim: nodes, load time and latency."""

import argparse
import contextlib
import io
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxsim
import onnxslim
from huggingface_hub import hf_hub_download
from timing import measure_best_time

type Feed = dict[str, np.ndarray[Any, Any]]


@dataclass
class PublishedModel:
    repository: str
    file_name: str
    feed: Feed


def make_whisper_feed() -> Feed:
    """One step with 32 tokens in the cache."""
    feed: Feed = {
        "input_ids": np.ones((1, 1), np.int64),
        "encoder_hidden_states": np.zeros((1, 1500, 384), np.float32),
        "use_cache_branch": np.array([True]),
    }
    for layer in range(4):
        for attention, length in [("decoder", 32), ("encoder", 1500)]:
            for kind in ["key", "value"]:
                feed[f"past_key_values.{layer}.{attention}.{kind}"] = np.zeros((1, 6, length, 64), np.float32)
    return feed


TOKENS = np.arange(10, 26, dtype=np.int64)[np.newaxis]
MODELS = {
    "MiniLM": PublishedModel(
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS), "token_type_ids": np.zeros_like(TOKENS)},
    ),
    # Without noise, each run predicts the same duration.
    "Piper": PublishedModel(
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        {"input": TOKENS, "input_lengths": np.array([TOKENS.size]), "scales": np.array([0, 1, 0], np.float32)},
    ),
    "Kokoro": PublishedModel(
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        {"input_ids": TOKENS[:, :4], "style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)},
    ),
    "Whisper decoder": PublishedModel("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx", make_whisper_feed()),
}


def count_nodes(graph: onnx.GraphProto) -> int:
    subgraphs = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_nodes, subgraphs))


def create_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def measure_model(path: Path, feed: Feed, rounds: int) -> str:
    node_count = count_nodes(onnx.load(path).graph)
    load_seconds = measure_best_time(partial(create_session, path), rounds)
    run_seconds = measure_best_time(partial(create_session(path).run, None, feed), 4 * rounds)
    return f"{node_count:8}{load_seconds * 1e3:10.0f}{run_seconds * 1e3:12.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tools: dict[str, Callable[[Path, Path], object]] = {
        "symshape": lambda source, result: subprocess.check_output(
            [arguments.executable, "simplify", source, "-o", result]
        ),
        "onnxsim": lambda source, result: onnx.save(onnxsim.simplify(onnx.load(source))[0], result),
        "onnxslim": lambda source, result: onnx.save(onnxslim.slim(onnx.load(source)), result),
    }

    sources = {name: Path(hf_hub_download(model.repository, model.file_name)) for name, model in MODELS.items()}
    print(f"{'':28}{'nodes':>8}{'load ms':>10}{'latency ms':>12}{'tool s':>8}")
    for name, model in MODELS.items():
        source = sources[name]
        print(f"{name:28}{measure_model(source, model.feed, arguments.rounds)}", flush=True)
        for tool_name, tool in tools.items():
            with tempfile.TemporaryDirectory() as directory:
                result = Path(directory) / "result.onnx"
                try:
                    start = time.perf_counter()
                    with contextlib.redirect_stdout(io.StringIO()):
                        tool(source, result)
                    seconds = time.perf_counter() - start
                    row = f"{measure_model(result, model.feed, arguments.rounds)}{seconds:8.2f}"
                except Exception as error:  # The tools' and the runtime's exceptions share no other base.
                    row = f"  fails: {str(error)[:100]!r}"
            print(f"  {tool_name:26}{row}", flush=True)


if __name__ == "__main__":
    main()
