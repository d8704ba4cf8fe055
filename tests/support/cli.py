from click.testing import CliRunner

from studio.cli import main


def studio(root, *arguments, input=None):
    """Run a command in this process. The result has exit_code, stdout and stderr."""
    return CliRunner().invoke(
        main, ["-C", str(root), *map(str, arguments)], input=input, catch_exceptions=False
    )
