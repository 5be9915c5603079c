"""How a script that runs inside SGLang's environment hands back its result."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import NoReturn


def print_json_and_exit(produce: Callable[[], object]) -> NoReturn:
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)  # whatever SGLang prints stays out of the JSON
        json.dump(produce(), out)
    os._exit(0)  # triton reports leaks at a normal interpreter shutdown
