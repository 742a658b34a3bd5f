"""Call a function in a network namespace that has only loopback.

This is for Ray, which listens on every interface and may query cloud metadata endpoints.
"""

import json
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# A PID namespace too, so that no process that the function starts outlives it.
_BWRAP = "bwrap --unshare-net --unshare-pid --die-with-parent --dev-bind / / --proc /proc"


def call_without_network(function: str, *arguments: Any, seconds: float) -> Any:
    """`function` is "module:name". Its arguments and its result travel as JSON.

    If bubblewrap is missing or refuses, this raises and the function is not called.
    """
    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder, "letter.json")
        letter.write_text(json.dumps(arguments))
        command = [*_BWRAP.split(), sys.executable, "-m", __name__, function, str(letter)]
        subprocess.run(command, cwd=Path(__file__).parents[1], timeout=seconds, check=True)
        return json.loads(letter.read_text())


if __name__ == "__main__":
    called, file = pkgutil.resolve_name(sys.argv[1]), Path(sys.argv[2])
    file.write_text(json.dumps(called(*json.loads(file.read_text()))))
