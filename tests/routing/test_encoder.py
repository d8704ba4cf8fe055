"""Getting, replacing and doing without the encoder, and the cache of its vectors."""

import json
import shutil

import numpy as np
import pytest

from studio.routing.intent.encoder import Encoder
from studio.routing.intent.linear_algebra import solve
from studio.routing.intent.tfidf import TfidfIndex
from tests.routing.stays import STAYS
from tests.support.cli import studio
from tests.support.hub import Hub
from tests.support.scripted import Scripted

PARAPHRASE = "the shower is cold"


@pytest.fixture
def real(encoder):
    """The real encoder's folder, found before a test moves the cache."""
    return encoder.folder


@pytest.fixture
def hub(encoder, real, monkeypatch, tmp_path_factory):
    """An empty cache, and a Hub that has the encoder."""
    with Hub() as server:
        server.repos[encoder.name] = {
            name: (real / name).read_bytes() for name in (encoder.model, "tokenizer.json")
        }
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("STUDIO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield server


def test_the_command_line_downloads_once_with_progress(hub, routing):
    root = routing(STAYS).workspace.root
    first = studio(root, "route", PARAPHRASE, "--json")
    assert json.loads(first.stdout)["skills"] == ["repairs"] and "100% of 24 MB" in first.stderr
    hub.requests.clear()
    assert studio(root, "route", PARAPHRASE, "--json").stderr == ""
    assert not hub.requests


def test_a_preview_never_downloads_and_takes_the_encoder_up_when_it_comes(hub, routing):
    workspace = routing(STAYS).workspace
    route = workspace.preview("we have no hot water").route
    assert route.skills == ("repairs",) and "lexical" in route.notes[0] and not hub.requests
    workspace.router(workspace.library()).encoder.fetch()
    route = workspace.preview(PARAPHRASE).route
    assert (route.skills, route.notes) == (("repairs",), ())


def test_with_no_hub_the_lexical_model_serves_and_says_so(hub, routing):
    hub.repos.clear()
    result = studio(routing(STAYS).workspace.root, "route", "we have no hot water", "--json")
    assert (result.exit_code, json.loads(result.stdout)["skills"]) == (0, ["repairs"])
    assert "could not fetch" in result.stderr and "lexical" in result.stderr


async def test_a_host_programs_turns_try_the_download_once(hub, routing):
    hub.repos.clear()
    workspace = routing(STAYS).workspace
    for _ in range(2):
        assert (await workspace.turn("hello", models=Scripted()).wait()).status == "ok"
    assert len(hub.requests) == 1


def test_triggers_alone_need_no_download(hub, routing):
    studio(routing({"a": {"triggers": "hi"}}).workspace.root, "route", "hi")
    assert not hub.requests


def test_studio_toml_can_name_a_folder(real, hub, routing):
    route = routing(STAYS, '[routing]\nencoder = "./mine"\nencoder_file = "m.onnx"')
    folder = route.workspace.root / "mine"
    assert "no folder" in route(PARAPHRASE).notes[0]
    folder.mkdir()
    shutil.copy(real / "tokenizer.json", folder)
    shutil.copy(real / "onnx/model_quantized.onnx", folder / "m.onnx")
    assert (route(PARAPHRASE).skills, route(PARAPHRASE).notes) == (("repairs",), ())


def test_a_damaged_encoder_is_reported_and_done_without(encoder, routing, tmp_path):
    (tmp_path / "bad").mkdir()
    for name in ("m.onnx", "tokenizer.json"):
        (tmp_path / "bad" / name).write_text("not a model")
    route = routing(STAYS, '[routing]\nencoder = "./bad"\nencoder_file = "m.onnx"')("we have no hot water")
    assert route.skills == ("repairs",) and "cannot run" in route.notes[0]


def test_examples_are_stored_by_content_and_messages_are_not(encoder, real, monkeypatch, tmp_path):
    model = encoder.model
    monkeypatch.setenv("STUDIO_CACHE", str(tmp_path))
    first, second = (
        Encoder(real / model, real / "tokenizer.json"),
        Encoder(real / model, real / "tokenizer.json"),
    )
    vectors = first.examples(["one", "two"])
    first.message("private")
    encoded, tokenize = [], second._tokenize
    monkeypatch.setattr(second, "_tokenize", lambda text: encoded.append(text) or tokenize(text))
    assert np.array_equal(second.examples(["two", "private", "one"])[[2, 0]], vectors)
    assert encoded == ["private"]
    next(tmp_path.glob("vectors/*")).write_text("damaged " * 100)
    assert np.array_equal(Encoder(real / model, real / "tokenizer.json").examples(["one", "two"]), vectors)


@pytest.mark.parametrize("size", [1, 96, 250])
def test_the_block_solver_agrees_with_numpy(size):
    chance = np.random.default_rng(size)
    points, targets = chance.random((size, 20), np.float32), chance.random((size, 3), np.float32)
    matrix = points @ points.T + np.eye(size, dtype=np.float32)
    assert np.allclose(solve(matrix.copy(), targets.copy()), np.linalg.solve(matrix, targets), atol=1e-3)


def test_pairs_of_texts_are_as_alike_as_a_query_would_find_them():
    texts = [f"the {colour} {thing} is here" for colour in ("red", "blue") for thing in "abcdefghi"]
    lexicon, rows = TfidfIndex(texts), np.arange(len(texts))[::-1]
    assert np.allclose(lexicon.among(rows), [lexicon.similarity(texts[row])[rows] for row in rows], atol=1e-5)
