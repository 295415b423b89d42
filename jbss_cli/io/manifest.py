"""The hidden list of the files that jbss wrote in a folder. Only those may ever be deleted."""

import json
from dataclasses import dataclass
from pathlib import Path

from jbss_cli.io.damage import damage_named

MANIFEST = ".jbss-manifest.json"


@dataclass(frozen=True)
class Manifest:
    kind: str
    files: frozenset[str]
    """Relative to the folder, with forward slashes."""

    @classmethod
    def read(cls, folder: Path) -> Manifest | None:
        if not (path := folder / MANIFEST).is_file():
            return None
        with damage_named(path):
            saved = json.loads(path.read_bytes())
            return cls(saved["kind"], frozenset(saved["files"]))

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_text(json.dumps({"kind": self.kind, "files": sorted(self.files)}))
