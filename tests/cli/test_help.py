from typer.main import get_command
from typer.testing import CliRunner

from membench.cli.main import app


def test_help_lists_every_command_under_a_heading_with_its_whole_summary():
    output = CliRunner().invoke(app, ["--help"]).output
    squeezed = "".join(output.split())
    for name, command in get_command(app).commands.items():
        assert name + "".join(command.help.partition("\n\n")[0].split()) in squeezed
        assert f"\n{command.rich_help_panel}:\n" in output
