from importlib import import_module
from inspect import getsource
from pathlib import Path

from tests.doors.contract import DoorContract, readme_rows


def doors():
    for file in Path(__file__).parent.glob("test_*.py"):
        names = vars(import_module(f"tests.doors.{file.stem}"))
        yield from (
            it for name, it in names.items() if name.startswith("Test") and issubclass(it, DoorContract)
        )


def reads_its_line(door):
    return any("readme_line(" in getsource(base) for base in door.__mro__[:-1])


def test_each_row_of_the_readmes_table_has_a_door_that_runs_its_line():
    assert {row for door in doors() if reads_its_line(door) for row in door.rows} == set(readme_rows())
