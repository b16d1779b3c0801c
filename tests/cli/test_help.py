from typer.main import get_command
from typer.testing import CliRunner

from membench.cli.main import app


def test_help_lists_every_command_under_a_heading_with_its_whole_summary():
    output = CliRunner().invoke(app, ["--help"]).output
    squeezed = "".join(output.split())
    for name, command in get_command(app).commands.items():
        assert name + "".join(command.help.partition("\n\n")[0].split()) in squeezed
        assert f"\n{command.rich_help_panel}:\n" in output


def test_every_option_has_help_and_every_budget_comes_with_the_other_spending_flags():
    for name, command in get_command(app).commands.items():
        assert all(parameter.help for parameter in command.params), name
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert "--budget" not in flags or flags >= {"--price", "--model-option", "--dry-run"}, name
