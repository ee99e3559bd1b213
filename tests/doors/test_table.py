from importlib import import_module
from pathlib import Path

from tests.doors.contract import DoorContract, readme_rows


def test_each_row_of_the_readmes_table_has_a_door_that_runs_its_line():
    run = set()
    for file in Path(__file__).parent.glob("test_*.py"):
        if "readme_line(" in file.read_text():
            tests = vars(import_module(f"tests.doors.{file.stem}")).items()
            doors = (
                door for name, door in tests if name.startswith("Test") and issubclass(door, DoorContract)
            )
            run |= {row for door in doors for row in door.rows}
    assert run == set(readme_rows())
