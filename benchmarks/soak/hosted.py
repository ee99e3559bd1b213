"""The Python class that the soak's Relaine runs. Like its command, it adds a line to the call's own file."""

import os
import time
from pathlib import Path

from relaine_bot.actions import PythonAction


class Append(PythonAction):
    def send(self, params: dict) -> None:
        with Path(os.environ["EFFECTS"], params["name"]).open("a") as file:
            file.write("\n")
        # Room for a kill between the effect and its receipt.
        time.sleep(0.1)
