"""Features of the tools and the model themselves, whatever the request."""

import math

import numpy as np

from agent_tool_router.index.signatures import REQUIRED_COUNT, REQUIRED_IDS, VERB, VERBS
from agent_tool_router.index.traits import DESCRIBED, FINDS, READS
from agent_tool_router.model.priors import TOOL_PRIORS
from agent_tool_router.ranking.features.table import Features

_TRAITS = {"tool.reads": READS, "tool.finds": FINDS, "tool.described": DESCRIBED}
_VERB_NAMES = [f"tool.{verb}" for verb in VERBS]
_VERB_KINDS = np.arange(1, len(VERBS) + 1)[:, None]
_PRIOR_NAMES = [f"tool.{prior}" for prior in TOOL_PRIORS]


def add_tools(features: Features) -> None:
    model, values, at = features.model, features.values, features.numbers
    index, signatures = model.tool_index, features.signatures
    values["request.tools"] = math.log(min(len(index.tools), 4000))
    values["request.tuned"] = model.ranker.tuned_for == model.encoder.identity
    values["request.narrow_encoder"] = math.log(max(384 / features.vectors.shape[1], 1))
    values["tool.length"] = np.maximum(np.minimum(index.text.lengths[at], 1.5), -1.5)
    values["tool.excess"] = np.log(index.text.excess[at])
    values["tool.has_server"] = features.servers > 0
    values["tool.siblings"] = np.log(np.minimum(index.server_sizes[features.servers], 300))
    values["tool.name_words"] = features.name_lengths
    values["tool.required"] = np.minimum(signatures[:, REQUIRED_COUNT], 4)
    values["tool.required_ids"] = (signatures[:, REQUIRED_IDS] > 0).sum(axis=1)
    values |= {name: features.traits[:, trait] for name, trait in _TRAITS.items()}
    values |= zip(_VERB_NAMES, signatures[:, VERB] == _VERB_KINDS, strict=True)
    if model.priors:
        values["request.priors"] = 1
        values |= zip(_PRIOR_NAMES, model.priors.of_tools(features.vectors).T, strict=True)
