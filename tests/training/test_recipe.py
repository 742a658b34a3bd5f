import dataclasses
import io
import random
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import agent_tool_router.index
from agent_tool_router import InputError, Router
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.storage.folder import bundled_folder
from agent_tool_router.text.clauses import clause_spans
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.terms import word_terms
from agent_tool_router.tools import read_tools
from tests.support.core_tools import NAMES, REQUESTS, TOOLS
from tests.support.tiny_bert import tiny_bert
from training import finetune
from training.corpora.runs import Catalog, turns_of
from training.corpora.sources import digest, fetch
from training.export import export_encoder, scan_graph
from training.material import Data, Material
from training.priors import learn_priors
from training.ranker import train_hint_ranker, train_ranker
from training.recipe import build_encoders, keep_encoder, read_encoder
from training.scenarios.with_hints import hinted
from training.shortlists import feature_names, hint_shortlist, shortlist
from training.term_weights import learn_term_weights

CASES = [Case(query, ((name,),)) for query, name in REQUESTS.items()]
MATERIAL = Material("test", read_tools(TOOLS), CASES)


def test_the_exported_encoder_agrees_with_sentence_transformers(tmp_path):
    model = tiny_bert(tmp_path / "bert")
    export_encoder(model, tmp_path / "onnx")
    texts = [*REQUESTS, "x", "long " * 200]
    ours = read_encoder(tmp_path / "onnx").encode(texts)
    assert np.abs(ours - model.encode(texts, normalize_embeddings=True)).max() < 0.02


def test_training_and_the_exported_encoder_pool_the_same_clauses(tmp_path):
    model = tiny_bert(tmp_path / "bert")
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((32, 32)))[0]
    export_encoder(model, tmp_path / "onnx", axes)
    encoder, text = read_encoder(tmp_path / "onnx"), "Open it now. Zip up, and then fax Quy."
    spans = clause_spans(text)
    trained = finetune.embed_spans(model, [text], [spans])[0].detach().numpy() @ axes
    assert len(spans) == 3
    assert np.abs(encoder.encode_spans(text, spans) - trained).max() < 0.03
    assert np.abs(trained[1] - trained[2]).max() > 0.1
    several_windows = encoder.encode_spans(text * 9, clause_spans(text * 9))
    assert np.linalg.norm(several_windows, axis=1) == pytest.approx(1, abs=1e-4)


def test_priors_learn_which_tools_are_general_and_which_comes_first():
    tools = read_tools({"home": TOOLS})
    steps = [{"calls": ["home__find_order"]}, {"calls": ["home__refund_order"]}]
    turns = [turn for n in range(9) for turn in turns_of({"task": f"task {n}", "steps": steps})]
    kinds = zip(CASES, ("goal", "direct", "keyword") * 4, strict=False)
    material = dataclasses.replace(
        MATERIAL, cases=[dataclasses.replace(c, kind=k) for c, k in kinds]
    )
    encoder = Router.from_tools([]).encoder
    priors = learn_priors(encoder, Data([material], [Catalog("a", tools, turns, [])]))
    vectors = encoder.encode(list(map(tool_text, tools)))
    find, refund = (NAMES.index(name) for name in ("find_order", "refund_order"))
    assert set(priors.of_tools(vectors)[:, 0].argsort()[-2:]) == {find, refund}
    assert (vectors @ priors.after(vectors[find])).argmax() == refund
    assert (vectors @ priors.before(vectors[refund])).argmax() == find


def test_the_shipped_scan_graph_is_the_one_that_we_export():
    shipped = Path(agent_tool_router.index.__file__).with_name("scan.onnx")
    assert shipped.read_bytes() == scan_graph()


def test_fine_tuning_learns_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "LEARNING_RATE", 1e-2)
    base, checkpoint = tiny_bert(tmp_path / "bert"), tmp_path / "checkpoint.pt"

    def right(model):
        tools = model.encode([tool_text(tool) for tool in MATERIAL.tools])
        best = model.similarity(model.encode(list(REQUESTS)), tools).argmax(1)
        return sum(NAMES[at] == name for at, name in zip(best, REQUESTS.values(), strict=True))

    tuned = finetune.finetune(base, Data([MATERIAL]), 120, checkpoint)
    assert right(base) < 4 < right(tuned)
    monkeypatch.setattr(finetune, "_loss", None)
    assert right(finetune.finetune(base, Data([MATERIAL]), 120, checkpoint)) == right(tuned)
    assert right(finetune.blend(tuned, base, 0)) == right(base)


def test_other_data_does_not_take_up_an_old_checkpoint(tmp_path):
    tiny_bert(tmp_path / "bert")
    fewer = dataclasses.replace(MATERIAL, cases=CASES[1:])
    runs = [
        build_encoders(str(tmp_path / "bert"), Data([m]), 3, tmp_path) for m in (MATERIAL, fewer)
    ]
    (tuned, base), (other, same_base) = runs
    assert base.identity == same_base.identity
    assert len({tuned.identity, other.identity, base.identity}) == 3


def test_a_saved_models_encoder_can_be_kept(tmp_path):
    tiny_bert(tmp_path / "bert")
    kept, base = keep_encoder(bundled_folder(), str(tmp_path / "bert"), tmp_path)
    assert kept.identity == Router.from_tools([]).encoder.english.identity != base.identity


def test_a_ranker_trained_from_scratch_routes():
    model = Router.from_tools(TOOLS)._model
    idle = [Case(query, ()) for query in ("thanks a lot", "tell me a joke")]
    blank = dataclasses.replace(model.ranker, layers={}, confidence_layers={})
    ranker = train_ranker(
        blank, [shortlist(model, case, model.ranker.columns) for case in CASES + idle] * 200
    )
    router = Router(dataclasses.replace(model, ranker=ranker))
    assert [router.route(query, 1)[0] for query in REQUESTS] == list(REQUESTS.values())
    assert router.rank("thanks a lot").confidence < router.rank(CASES[0].query).confidence


def test_the_bundled_ranker_knows_every_feature_that_the_router_computes():
    model = Router.from_tools([])._model
    assert model.ranker.features == model.multilingual_ranker.features == feature_names(model)
    read = set(model.hint_ranker.features)
    assert read - set(model.ranker.features) == set(feature_names(model, "hints"))
    assert not any(name.startswith("results.") for name in read)


def test_a_hint_ranker_trained_from_scratch_learns_to_trust_examples():
    model = Router.from_tools(TOOLS)._model
    swapped = dict(zip(REQUESTS, NAMES[10:], strict=True))
    model = hinted(model, Hints({name: ToolHints((query,)) for query, name in swapped.items()}))
    cases = [Case(f"so, {query}", ((name,),)) for query, name in swapped.items()]
    lists = [hint_shortlist(model, case, model.hint_ranker.columns) for case in cases]
    trained = train_hint_ranker(model.hint_ranker, lists * 300)
    router = Router(dataclasses.replace(model, hint_ranker=trained))
    assert [router.route(case.query, 1)[0] for case in cases] == list(swapped.values())


def test_a_word_that_points_to_the_tool_outweighs_one_that_does_not():
    others = random.Random(0).choices(NAMES[1:5], k=40)
    cases = [Case("weather", (("get_weather",),))] * 40 + [Case("text", ((n,),)) for n in others]
    weights = learn_term_weights([dataclasses.replace(MATERIAL, cases=cases)])
    telling, idle = weights.apply(word_terms(["weather", "text"], pairs=False)).weights
    assert telling > 3 * idle


def test_a_corpus_is_downloaded_at_its_commit_and_checked(tmp_path):
    (archive := tmp_path / "team" / "data" / "archive").mkdir(parents=True)
    with tarfile.open(archive / "abc.tar.gz", "w:gz") as file:
        for name in ("data-abc/rows/a.json", "data-abc/code.py"):
            member = tarfile.TarInfo(name)
            member.size = 2
            file.addfile(member, io.BytesIO(b"[]"))
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows" / "a.json").write_text("[]")
    source = {"repository": "team/data", "commit": "abc", "files": ["rows/*.json"], "sha256": "0"}
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host, folder = f"http://127.0.0.1:{server.server_port}", tmp_path / "cache" / "data"
    with pytest.raises(InputError, match="the files hash to"):
        fetch(source, folder, host)
    assert not folder.exists()
    source["sha256"] = digest(tmp_path, source["files"])
    assert [path.name for path in fetch(source, folder, host).rglob("*.*")] == ["a.json"]
    server.shutdown()
    (folder / "rows" / "a.json").write_text("[1]")
    with pytest.raises(InputError, match="the files hash to"):
        fetch(source, folder, host)
