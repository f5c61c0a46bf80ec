"""Checks inference, `infer -o`, `guard`, `simplify` and `freeze` on full-size published models against ONNX Runtime.

Downloads about 800 MB into the Hugging Face cache. Exits with 1 if the promise is broken, a tensor is unranked, a dim
has no formula, an unexpected operator introduces a data-dependent size, or a written model differs from its source.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

from support import promise
from support.helpers import infer_json, run_symshape
from support.isolation import run_isolated

OPTIMIZATION_LEVELS = {
    "unoptimized": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "optimized": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
TIMEOUT_SECONDS = 300


def generate_sentence_feeds(random):
    for shape in [(1, 1), (3, 17), (2, 128), (1, 512), (1, 513), (0, 4), (2, 0)]:
        ones = np.ones(shape, np.int64)
        yield {"input_ids": random.integers(1, 30000, shape), "attention_mask": ones, "token_type_ids": 0 * ones}


def generate_kokoro_feeds(random):
    for length, speed in [(1, 1.0), (4, 0.8), (9, 1.0), (14, 2.0), (513, 1.0), (0, 1.0)]:
        style = random.normal(0, 0.1, (1, 256)).astype(np.float32)
        yield {"input_ids": random.integers(1, 170, (1, length)), "style": style, "speed": np.float32([speed])}


def generate_piper_feeds(random):
    cases = [(1, 1, 1.0), (1, 4, 1.0), (1, 6, 0.7), (2, 11, 1.3), (3, 23, 1.0), (1, 0, 1.0)]
    for batch, length, length_scale in cases:
        ids = random.integers(1, 130, (batch, length))
        yield {"input": ids, "input_lengths": np.full(batch, length), "scales": np.float32([0.667, length_scale, 0.8])}


def generate_whisper_encoder_feeds(random):
    for shape in [(1, 80, 3000), (1, 80, 2999), (1, 80, 3001), (1, 80, 100), (1, 79, 3000)]:
        yield {"input_features": random.standard_normal(shape, np.float32)}


def generate_whisper_decoder_feeds(random):
    """The decoder is one If, which selects the first step or a step with the key-value cache."""
    for batch, length, past_length, frame_count, uses_cache in [
        (1, 4, 0, 1500, False),
        (2, 1, 1, 7, False),
        (1, 448, 0, 5, False),
        (1, 449, 0, 5, False),
        (1, 1, 447, 5, True),
        (1, 1, 448, 5, True),
        (1, 1, 0, 5, True),
        (2, 1, 4, 1500, True),
    ]:
        feed = {
            "input_ids": random.integers(0, 50000, (batch, length)),
            "encoder_hidden_states": random.standard_normal((batch, frame_count, 384), np.float32),
            "use_cache_branch": np.array([uses_cache]),
        }
        for layer in range(4):
            for attention, size in [("decoder", past_length), ("encoder", frame_count)]:
                for kind in ["key", "value"]:
                    cache = random.standard_normal((batch, 6, size, 64), np.float32)
                    feed[f"past_key_values.{layer}.{attention}.{kind}"] = cache
        yield feed


@dataclass
class PublishedModel:
    repository: str
    file_name: str
    generate_feeds: Callable
    # The operators that may introduce a data-dependent size: the predicted speech length, or a count of mask elements.
    data_dependent_operators: tuple = ()


MINILM, KOKORO, WHISPER = "Xenova/all-MiniLM-L6-v2", "onnx-community/Kokoro-82M-v1.0-ONNX", "Xenova/whisper-tiny"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MODELS = [
    PublishedModel(MINILM, "onnx/model.onnx", generate_sentence_feeds),
    PublishedModel(MINILM, "onnx/model_quantized.onnx", generate_sentence_feeds),
    PublishedModel(KOKORO, "onnx/model.onnx", generate_kokoro_feeds, ("Gather", "NonZero")),
    PublishedModel(KOKORO, "onnx/model_quantized.onnx", generate_kokoro_feeds, ("Gather", "NonZero")),
    PublishedModel("rhasspy/piper-voices", PIPER_VOICE, generate_piper_feeds, ("ReduceMax", "NonZero")),
    PublishedModel(WHISPER, "onnx/encoder_model.onnx", generate_whisper_encoder_feeds),
    PublishedModel(WHISPER, "onnx/decoder_model_merged.onnx", generate_whisper_decoder_feeds),
    PublishedModel(WHISPER, "onnx/decoder_model_merged_quantized.onnx", generate_whisper_decoder_feeds),
]


def is_exact(claims, observed, tensor):
    shape = claims.shape(tensor)
    return shape is not None and [claims.evaluate(dim) for dim in shape] == observed.tensors[tensor][1]


def check_inference(model, document, feeds, data_dependent_operators):
    """Prints the precision. Returns the errors, and the feeds that pass the guards and run."""
    errors, valid_feeds, tensors, data_dependent, inexact = [], [], set(), set(), set()
    observed_runs = run_isolated(partial(promise.run_feeds, model), feeds, promise.RunResult, TIMEOUT_SECONDS)
    for feed, observed in zip(feeds, observed_runs, strict=True):
        # `broken_promises` binds the data-dependent sizes in `claims`, but not in `input_claims`.
        claims, input_claims = promise.FormulaEvaluator(document, feed), promise.FormulaEvaluator(document, feed)
        errors += [f"{promise.format_feed(feed)}: {error}" for error in promise.find_run_violations(claims, observed)]
        if observed.error is None and claims.find_failed_guard() is None:
            valid_feeds.append(feed)
            tensors |= observed.tensors.keys()
            data_dependent |= {tensor for tensor in observed.tensors if not is_exact(input_claims, observed, tensor)}
            inexact |= {tensor for tensor in observed.tensors if not is_exact(claims, observed, tensor)}

    operators = {node.name: node.op_type for node in model.graph.node}
    origins = Counter(operators.get(symbol["node"]) for symbol in document["symbols"].values() if "node" in symbol)
    print(
        f"  {len(tensors)} tensors in {len(valid_feeds)} valid runs of {len(feeds)}:",
        f"{len(tensors - data_dependent)} exact,",
        f"{len(data_dependent - inexact)} exact given the sizes from {dict(origins)}, {len(inexact)} neither",
    )
    errors += [f"{tensor} is not exact: {document.shape(tensor)}" for tensor in sorted(inexact)]
    errors += [f"{name} introduces a data-dependent size" for name in origins if name not in data_dependent_operators]
    return errors, valid_feeds


def generate_outputs(path, level, feeds):
    """Yields the outputs for each feed, or the runtime's error message."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = None
    for feed in feeds:
        try:
            session = session or onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            yield session.run(None, {value.name: feed[value.name] for value in session.get_inputs()})
        except Exception as error:  # The runtime's exceptions have no other common base class.
            yield str(error)


def run_model(path, level, feeds):
    return run_isolated(partial(generate_outputs, path, level), feeds, str, TIMEOUT_SECONDS)


def compute_relative_error(actual_outputs, expected_outputs):
    """The maximum over the outputs. Infinite if a dtype or a shape differs."""
    errors = []
    for actual, expected in zip(actual_outputs, expected_outputs, strict=True):
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return np.inf
        errors.append(np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30))
    return np.max(errors)


def remove_randomness(model):
    """Makes each random operator return a constant, so that separate runs are comparable. Returns how many it found."""
    constants = {"RandomNormal": {"scale": 1e-30, "mean": 0.5}, "RandomUniform": {"low": 0.5, "high": 0.5}}
    nodes = [node for node in model.graph.node if node.op_type.removesuffix("Like") in constants]
    for node in nodes:
        values = constants[node.op_type.removesuffix("Like")]
        attributes = [attribute for attribute in node.attribute if attribute.name not in values]
        attributes += [onnx.helper.make_attribute(name, value) for name, value in values.items()]
        del node.attribute[:]
        node.attribute.extend(attributes)
    return len(nodes)


def make_freeze_arguments(feed):
    """Fixes every input's shape, and the value of each bool input."""
    arguments = []
    for name, array in feed.items():
        arguments += ["--input", f"{name}={','.join(map(str, array.shape))}"]
        if array.dtype == bool:
            arguments += ["--value", f"{name}={int(array.item())}"]
    return arguments


def check_writers(source, output, feeds, invalid_feeds):
    """Yields an error for each written model that differs from `source` on `feeds`, or accepts an invalid feed."""
    expected = {name: run_model(source, level, feeds) for name, level in OPTIMIZATION_LEVELS.items()}
    if failures := [result for results in expected.values() for result in results if isinstance(result, str)]:
        yield f"the source fails: {failures[0]}"
        return
    all_indices = range(len(feeds))
    commands = [(["infer"], all_indices), (["guard"], all_indices), (["simplify"], all_indices)]
    commands += [(["freeze", *make_freeze_arguments(feeds[index])], [index]) for index in all_indices]
    for (command, *arguments), indices in commands:
        run_symshape(command, source, "-o", output, *arguments)
        rejected_feeds = invalid_feeds if command in ("guard", "simplify") else []
        max_errors = {}
        for name, level in OPTIMIZATION_LEVELS.items():
            results = run_model(output, level, [*(feeds[index] for index in indices), *rejected_feeds])
            for index, result in zip(indices, results, strict=False):
                error = np.inf if isinstance(result, str) else compute_relative_error(result, expected[name][index])
                max_errors[name] = max(max_errors.get(name, 0), error)
                # Known shapes enable other fusions, which round differently, as the source's own two levels do.
                # Kokoro amplifies rounding to 0.5 through the phase of an STFT, so this bounds its values only loosely.
                rounding_error = compute_relative_error(expected["optimized"][index], expected["unoptimized"][index])
                tolerance = 0 if name == "unoptimized" else min(max(1e-4, 4 * rounding_error), 1)
                if not error <= tolerance:
                    reason = result if isinstance(result, str) else f"relative error {error:.1e} > {tolerance:.1e}"
                    yield f"{command}, {name}: {reason} at {promise.format_feed(feeds[index])}"
            for feed, result in zip(rejected_feeds, results[len(indices) :], strict=True):
                if not isinstance(result, str) or (command == "guard" and "symshape guard" not in result):
                    yield f"{command}, {name}: does not reject {promise.format_feed(feed)}"
        print(f"  {command}: relative error", ", ".join(f"{error:.1e} {name}" for name, error in max_errors.items()))


def check_model(published, path, temporary_directory):
    model, document = onnx.load(path), infer_json(path)
    feeds = list(published.generate_feeds(np.random.default_rng(0)))
    errors, valid_feeds = check_inference(model, document, feeds, published.data_dependent_operators)
    if not valid_feeds:
        return [*errors, "no feed passes the guards and runs"]
    broken_guards = [(feed, promise.FormulaEvaluator(document, feed).find_failed_guard()) for feed in feeds]
    invalid_feeds = [feed for feed, guard in broken_guards if guard is not None and guard["kind"] == "required"]
    if remove_randomness(model) > 0:
        path = temporary_directory / "deterministic.onnx"
        onnx.save(model, path)
    output = temporary_directory / "output.onnx"
    return [*errors, *check_writers(path, output, [valid_feeds[0], valid_feeds[-1]], invalid_feeds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="check the models whose name contains TEXT")
    name_filter = parser.parse_args().only
    models = [model for model in MODELS if name_filter in f"{model.repository}/{model.file_name}"]
    if not models:
        parser.error(f"no model name contains {name_filter!r}")
    paths = [Path(hf_hub_download(model.repository, model.file_name)) for model in models]
    error_count = 0
    for model, path in zip(models, paths, strict=True):
        print(f"{model.repository}/{model.file_name}", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            errors = check_model(model, path, Path(directory))
        error_count += len(errors)
        for error in errors[:10]:
            print(f"  ERROR {error}")
    return int(error_count > 0)


if __name__ == "__main__":
    sys.exit(main())
