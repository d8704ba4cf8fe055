import pytest

from studio.routing.intent.encoder_files import EncoderFiles
from tests.support.cli import studio
from tests.support.files import write_files


@pytest.mark.parametrize(("flags", "asked", "downloads"), [((), True, 0), (("--yes",), False, 1)])
def test_run_asks_before_a_large_encoder_unless_told_yes(tmp_path, monkeypatch, flags, asked, downloads):
    write_files(tmp_path, {"greet.toml": 'triggers = "hello"'})
    fetched, offers = [], iter([True])
    monkeypatch.setattr("studio.cli.progress.on_terminal", lambda: True)
    monkeypatch.setattr(EncoderFiles, "wanted", property(lambda self: not fetched))
    monkeypatch.setattr("studio.cli.progress._LARGE", -1)
    monkeypatch.setattr(EncoderFiles, "should_offer", lambda self: not fetched and next(offers, False))
    monkeypatch.setattr(EncoderFiles, "fetch", lambda self, progress: fetched.append(self))
    result = studio(tmp_path, "run", "--llm", "dry-run", *flags, "hello", input="n\n")
    assert result.exit_code == 0, result.stderr
    assert ("Download the router's encoder" in result.stderr, len(fetched)) == (asked, downloads)
