import click
import pytest

from meltgate.cli.options import table_options
from meltgate.errors import UserError
from meltgate.tables import TableOptions


@click.command()
@table_options
@click.argument("file")
def command(file, options):
    return file, options


def run(*arguments):
    return command.main(["heats.csv", *arguments], standalone_mode=False)


def test_flags_arrive_as_one_object():
    found = run("--separator=tab", "--rename=T=2=heat", "--drop=a", "--drop=b*", "--header-line=3")
    options = TableOptions(separator="\t", rename={"T=2": "heat"}, drop=["a", "b*"], header_line=3)
    assert found == ("heats.csv", options)
    assert run() == ("heats.csv", TableOptions())


@pytest.mark.parametrize(
    "flag",
    ["encoding", "separator", "header-line", "decimal", "date-format", "timezone", "rename"],
)
def test_a_bad_value_is_refused_by_its_flag(flag):
    with pytest.raises(UserError, match=f"^--{flag}"):
        run(f"--{flag}=nonsense")
