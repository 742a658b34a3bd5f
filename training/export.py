"""Export a BERT sentence encoder as a fused int8 ONNX graph.

The graph is written from the weights, not traced, so that it uses onnxruntime's fused operators
whatever version of transformers is installed. It takes one text's token ids, so it needs no mask.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

MAX_TOKENS = 256
# Weights use 7 bits, so that the 16-bit accumulators of CPUs without VNNI cannot saturate.
_WEIGHT_LEVELS = 63


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer's JSON, and its word embeddings at four bits a number."""

    tokenizer: str
    codes: NDArray[np.uint8]
    """For each token and each pair of dimensions, a row of `codebook`."""
    codebook: NDArray[np.float32]
    scales: NDArray[np.float32]


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def fused(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        return self.op(kind, *inputs, domain="com.microsoft", **attributes)

    def _constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"w{len(self.constants)}"))
        return str(self.constants[-1].name)

    def linear(self, source: str, *layers: str) -> str:
        matrix = np.concatenate([self.weights[f"{layer}.weight"] for layer in layers]).T
        scale = np.abs(matrix).max(axis=0) / _WEIGHT_LEVELS
        levels = np.round(matrix / scale).astype(np.int8)
        bias = np.concatenate([self.weights[f"{layer}.bias"] for layer in layers])
        return self.fused("DynamicQuantizeMatMul", source, levels, scale, "", bias)

    def add_and_norm(self, source: str, skip: str, layer: str) -> str:
        gain, bias = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        # The fused SkipLayerNormalization is a tenth slower on short texts.
        summed = self.op("Add", source, skip)
        return self.op("LayerNormalization", summed, gain, bias, epsilon=self.epsilon)

    def words(self) -> str:
        table = self.weights["embeddings.word_embeddings.weight"]
        scale = np.abs(table).max(axis=1, keepdims=True).clip(1e-8) / 127
        levels = self.op("Gather", np.round(table / scale).astype(np.int8), "ids")
        return self._scaled(self.op("Cast", levels, to=TensorProto.FLOAT), scale)

    def coded_words(self, vocabulary: Vocabulary) -> str:
        codes = self.op("Cast", self.op("Gather", vocabulary.codes, "ids"), to=TensorProto.INT32)
        pairs = self.op("Gather", vocabulary.codebook, codes)
        return self._scaled(self.op("Reshape", pairs, np.array([0, 0, -1])), vocabulary.scales)

    def _scaled(self, rows: str, scales: NDArray[Any]) -> str:
        return self.op("Mul", rows, self.op("Gather", scales, "ids"))

    def embed(self, tokens: str) -> str:
        positions = self.weights["embeddings.position_embeddings.weight"][None, :MAX_TOKENS]
        positions = positions + self.weights["embeddings.token_type_embeddings.weight"][0]
        length = self.op("Shape", "ids", start=1)
        used = self.op("Slice", positions, np.array([0]), length, np.array([1]))
        return self.add_and_norm(tokens, used, "embeddings.LayerNorm")

    def block(self, hidden: str, layer: str, heads: int) -> str:
        parts = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        projected = [f"{layer}.{part}" for part in "qkv"]
        joined = self.linear(hidden, *parts)
        self.nodes.append(helper.make_node("Split", [joined], projected, axis=2))
        attended = self.fused("MultiHeadAttention", *projected, num_heads=heads)
        mixed = self.linear(attended, f"{layer}.attention.output.dense")
        hidden = self.add_and_norm(mixed, hidden, f"{layer}.attention.output.LayerNorm")
        wide = self.fused("Gelu", self.linear(hidden, f"{layer}.intermediate.dense"))
        narrow = self.linear(wide, f"{layer}.output.dense")
        return self.add_and_norm(narrow, hidden, f"{layer}.output.LayerNorm")


def export_encoder(
    model: SentenceTransformer,
    folder: Path,
    axes: NDArray[Any] | None = None,
    vocabulary: Vocabulary | None = None,
) -> None:
    """Write `model.onnx` and `tokenizer.json` for a mean-pooled BERT.

    With `axes`, a square matrix, the graph also takes a mask of tokens for each span of the
    text, and puts out each span's summed states along those axes. That suits only a tuned model.
    A `vocabulary` takes the place of the model's own tokenizer and word embeddings.
    """
    bert: Any = model[0].auto_model
    config = bert.config
    if config.model_type != "bert":
        raise ValueError(f"only BERT encoders can be exported, got {config.model_type}")
    weights = {name: value.float().cpu().numpy() for name, value in bert.state_dict().items()}
    graph = _Graph(weights, config.layer_norm_eps)
    hidden = graph.embed(graph.coded_words(vocabulary) if vocabulary else graph.words())
    for layer in range(config.num_hidden_layers):
        hidden = graph.block(hidden, f"encoder.layer.{layer}", config.num_attention_heads)
    inputs = [helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"])]
    if axes is None:
        pooled = graph.op("ReduceMean", hidden, axes=[1], keepdims=0)
        output = graph.op("LpNormalization", pooled, axis=1)
    else:
        inputs.append(helper.make_tensor_value_info("spans", TensorProto.FLOAT, ["rows", "tokens"]))
        sums = graph.op("MatMul", "spans", graph.op("Squeeze", hidden, np.array([0])))
        output = graph.op("MatMul", sums, axes.astype(np.float32))
    result = helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", config.hidden_size])
    definition = helper.make_graph(graph.nodes, "encoder", inputs, [result], graph.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(definition, opset_imports=opsets, ir_version=8), folder / "model.onnx"
    )
    own = model.tokenizer.backend_tokenizer.to_str()
    tokenizer = Tokenizer.from_str(vocabulary.tokenizer if vocabulary else own)
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(MAX_TOKENS, config.max_position_embeddings))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def scan_graph() -> bytes:
    """The graph of `agent_tool_router/index/scan.onnx`: an integer matrix product."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["query", "columns"], ["products"])],
        "scan",
        [
            helper.make_tensor_value_info("query", TensorProto.UINT8, ["rows", "width"]),
            helper.make_tensor_value_info("columns", TensorProto.INT8, ["width", "tools"]),
        ],
        [helper.make_tensor_value_info("products", TensorProto.INT32, ["rows", "tools"])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
