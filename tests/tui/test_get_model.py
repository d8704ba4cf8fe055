"""The first message of an author who has neither a key nor the embedded model."""

import pytest

from studio.models.local.files import DEFAULT, PUBLISHED_GGUF, repo_of
from tests.support.chains import files
from tests.support.hub import Hub
from tests.support.screen import open_studio, pane_text, screen_text, send, settled, until

QUESTION = "Download a model?"


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    with Hub() as server:
        server.repos[PUBLISHED_GGUF[repo_of(DEFAULT)]] = {"model.gguf": b"never fetched"}
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("STUDIO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield server


@pytest.fixture
def root(hub, workspace_of):
    return workspace_of(files()).root


async def decline(pilot):
    await until(pilot, QUESTION)
    await pilot.press("n")
    await until(pilot, "^k c g Get a model")
    await settled(pilot)


async def get_model(pilot, way):
    await pilot.press("ctrl+k", "c", "g")
    await until(pilot, "Use dry-run")
    await pilot.press(way)


def chat_text(pilot):
    return " ".join(pane_text(pilot, "chat").replace("│", " ").split())


async def test_a_missing_model_is_told_in_a_line_and_dry_run_answers_instead(root):
    async with open_studio(root) as pilot:
        await until(pilot, "model SmolLM3-3B not downloaded")
        await send(pilot, "Hello", wait=False)
        await decline(pilot)
        assert "No model is ready: no API key is set, and SmolLM3-3B is not downloaded." in chat_text(pilot)
        await get_model(pilot, "r")
        await until(pilot, "Dry run: start would send")
        assert "not downloaded" not in screen_text(pilot.app)


async def test_a_declined_download_is_offered_again_only_on_request(root, hub):
    async with open_studio(root) as pilot:
        await send(pilot, "Hello", wait=False)
        await decline(pilot)
        await send(pilot, "Hello again")
        assert pilot.app.state.trace.finished.status == "failed"
        await get_model(pilot, "d")
        await decline(pilot)
    assert not hub.fetched


async def test_a_download_that_fails_says_why_and_a_provider_can_be_added(root, hub):
    hub.repos.clear()
    async with open_studio(root) as pilot:
        await send(pilot, "Hello")
        assert "the Hub refused (403)" in chat_text(pilot)
        await get_model(pilot, "p")
        await until(pilot, "New: Provider")


async def test_the_download_question_leads_to_dry_run_and_the_message_is_answered(root, hub):
    async with open_studio(root) as pilot:
        await send(pilot, "Hello", wait=False)
        await until(pilot, "r Use dry-run")
        await pilot.press("r")
        await until(pilot, "Dry run: start would send")
        assert [turn.message for turn in pilot.app.state.session.turns] == ["Hello"]
    assert not hub.fetched


async def test_the_download_question_leads_to_a_provider_which_gets_the_message(root, loopback):
    async with open_studio(root) as pilot:
        await send(pilot, "Hello", wait=False)
        await until(pilot, "p Add a provider")
        await pilot.press("p")
        for title, typed in [("New: Provider", "lab"), ("Address of", loopback.url), ("A model of", "m")]:
            await until(pilot, title)
            pilot.app.screen.query_one("Input").value = typed
            await pilot.press("enter")
        await until(pilot, lambda: loopback.requests and not pilot.app.state.turn)
        assert loopback.requests[-1].messages[-1]["content"] == "Hello"


async def test_the_question_about_the_encoder_says_what_it_is_for(hub, workspace_of, monkeypatch):
    monkeypatch.delenv("STUDIO_ENCODER")
    async with open_studio(workspace_of(files(pets={"examples": "Can I bring my dog?"})).root) as pilot:
        await send(pilot, "Hello", wait=False)
        await until(pilot, "The router compares meanings")
        assert "Use dry-run" not in screen_text(pilot.app)
        await pilot.press("n")
        await until(pilot, "r Use dry-run")
