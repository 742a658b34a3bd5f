"""Rebuild the bundled model: `python -m training`."""

import ctypes
import sys
from pathlib import Path
from typing import Annotated

import typer

from agent_tool_router.errors import RouterError
from agent_tool_router.storage import save_model
from agent_tool_router.storage.folder import check_writable
from training.bundle import build_bundle
from training.corpora.translations import translations
from training.material import encoder_data, ranker_data
from training.multilingual.recipe import add_encoder, add_ranker, distil_encoder, saved_student
from training.recipe import MINILM, add_hint_ranker, build_base, build_encoders, keep_encoder

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def main(
    out: Annotated[Path, typer.Option(help="Where the model is saved.")] = Path("artifacts"),
    base: Annotated[str, typer.Option(help="A BERT sentence-transformers model.")] = MINILM,
    encoder: Annotated[
        Path | None, typer.Option(help="A saved model whose encoders are kept as they are.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 2,
    catalog: Annotated[bool, typer.Option(help="Add the public catalog.")] = True,
    work: Annotated[Path, typer.Option(help="Holds checkpoints.")] = Path("build/training"),
) -> None:
    """Train the encoders and the rankers, and index the catalog."""
    if sys.platform == "linux":
        # Otherwise glibc returns each step's activations to the kernel, and faults them in again.
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)
    try:
        check_writable(out)
        for_encoder = encoder_data()
        encoders = (
            keep_encoder(encoder, base, work)
            if encoder
            else build_encoders(base, for_encoder, epochs, work)
        )
        for_ranker = ranker_data()
        model, lists = build_base(*encoders, for_encoder, for_ranker, work)
        model = add_hint_ranker(model, encoders[1], for_ranker, work)
        pairs = translations("train")
        other = saved_student(encoder) or distil_encoder(encoders[0], for_encoder, pairs, work)
        model = add_encoder(model, other, for_encoder, pairs)
        model = add_ranker(model, for_ranker, translations("ranker"), lists, work)
        save_model(build_bundle(model) if catalog else model, out)
    except RouterError as error:
        sys.exit(f"error: {error}")
    print(f"Saved to {out}")


if __name__ == "__main__":
    typer.run(main)
