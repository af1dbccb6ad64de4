"""The policies that a test chooses."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A `[[policy]]` table. Give one of `builtin`, `file` and `folder`.

    `settings` is a table or a file. Paths are relative to the working directory.
    """

    builtin: str | None = None
    file: StrPath | None = None
    folder: StrPath | None = None
    settings: Mapping[str, object] | StrPath | None = None
    name: str | None = None
    limits: Mapping[str, int] | None = None

    def table(self) -> dict[str, object]:
        """Its keys as a scenario takes them, with absolute paths."""
        table = {key: value for key, value in vars(self).items() if value is not None}
        for key in ("file", "folder", "settings"):
            if isinstance(table.get(key), str | os.PathLike):
                table[key] = str(Path(table[key]).absolute())
        return table
