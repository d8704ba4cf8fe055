"""The encoder's one download, for the commands that route."""

from typing import TYPE_CHECKING

from studio.cli.output import say, warn

if TYPE_CHECKING:
    from studio.library.library import Library


def fetch_encoder(library: "Library") -> None:
    """Download it if it is wanted, with progress. If that fails, warn: the lexical model will serve."""
    from studio.downloads import DownloadError
    from studio.routing.encoder_files import EncoderFiles
    from studio.wording import size

    files = EncoderFiles.of(library)
    if library.config_errors or not files.wanted:
        return
    shown = -1

    def progress(done: int, total: int) -> None:
        nonlocal shown
        if (quarter := 4 * done // max(total, 1)) > shown:
            shown = quarter
            say((f"Downloading {files.name}, once: {quarter * 25}% of {size(total)}", "dim"), err=True)

    try:
        files.fetch(progress)
    except DownloadError as error:
        warn(str(error))
