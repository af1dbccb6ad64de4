"""Makes the component. `countersign policy build` runs this in the policy's folder."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

SDK = ".countersign/sdk"
BINDINGS = ".countersign/bindings"
"""Kept for editors and type checkers. The component has bindings of its own."""


def main(output: str) -> None:
    shutil.rmtree(BINDINGS, ignore_errors=True)
    componentize([], "bindings", BINDINGS)

    sys.path += [".", BINDINGS]
    decisions = importlib.import_module("countersign.exports").decisions
    paths = [f"--python-path={path}" for path in (SDK, ".")]
    options = [*paths, "--stub-wasi", f"--output={output}"]
    componentize(decisions, "componentize", "countersign.exports", *options)


def componentize(decisions: Iterable[str], *arguments: str) -> None:
    """Runs componentize-py for one world with all the `decisions`. It crashes on several worlds."""
    includes = " ".join(f"include decides-{decision};" for decision in decisions)
    with tempfile.TemporaryDirectory() as wit:
        shutil.copytree(".countersign/wit", wit, dirs_exist_ok=True)
        Path(wit, "built.wit").write_text(f"world built {{ include policy; {includes} }}")
        program = Path(sys.executable).with_name("componentize-py")
        command = [str(program), "--quiet", "--wit-path", wit, "--world", "built", *arguments]
        if status := subprocess.run(command, check=False).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1])
