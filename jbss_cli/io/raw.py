"""Values laid end to end in a plain or gzipped file, streamed once and forward."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from jbss_cli.errors import DataError
from jbss_cli.io.scan import BLOCK_BYTES, require_real
from jbss_cli.linalg import Array, spans
from jbss_cli.memory import format_size

_DEFLATE_BEST_RATIO = 1032


@dataclass(frozen=True)
class RawRows:
    path: Path
    offset: int
    dtype: np.dtype[Any]
    n_rows: int
    row_length: int
    slope: Array | float = 1.0
    """One for the file, or one for each row."""
    intercept: float = 0.0

    @classmethod
    def of_proxy(cls, proxy: Any, n_rows: int, row_length: int) -> RawRows:
        """From nibabel's array proxy, which is where a loaded image keeps its scaling."""
        per_volume = getattr(proxy, "scaling", None)
        slope = float(proxy.slope) if per_volume is None else per_volume
        path = Path(proxy.file_like)
        return cls(path, proxy.offset, proxy.dtype, n_rows, row_length, slope, float(proxy.inter))

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() in (".gz", ".mgz")

    def checked(self, name: object) -> RawRows:
        """Refuse a file that cannot hold what its header claims, before anything is allocated."""
        require_real(name, self.dtype)
        claimed = self.offset + self.n_rows * self.row_length * self.dtype.itemsize
        size = self.path.stat().st_size
        if self.n_rows < 1 or self.row_length < 1:
            raise DataError(f"{name}: the image is empty. Export it again.")
        if claimed > size * (_DEFLATE_BEST_RATIO if self.gzipped else 1):
            raise DataError(
                f"{name}: the header claims {format_size(claimed)} of data, more than the file of "
                f"{format_size(size)} can hold. It is truncated or corrupt: copy it again."
            )
        if self.gzipped and not 0 <= (self._stated_length() - claimed) % 2**32 < 2**16:
            # Either cut short or made of several gzip members; only inflating tells which.
            for _ in self():
                pass
        return self

    def _stated_length(self) -> int:
        with self.path.open("rb") as file:
            file.seek(-4, 2)
            return int.from_bytes(file.read(), "little")

    def whole(self) -> Array | None:
        """All rows at once, if they are float32 already and so take no more memory that way."""
        if self.dtype != np.float32 or self.gzipped or self._scaled:
            return None
        return np.fromfile(self.path, self.dtype, self.n_rows * self.row_length, offset=self.offset)

    @property
    def _scaled(self) -> bool:
        return bool(self.intercept != 0 or np.any(self.slope != 1))

    def __call__(self) -> Iterator[Array]:
        runs = spans(self.n_rows, BLOCK_BYTES // (self.row_length * self.dtype.itemsize))
        buffer = np.empty((-(-self.n_rows // len(runs)), self.row_length), self.dtype)
        slopes = np.broadcast_to(self.slope, self.n_rows).astype(np.float32)[:, None]
        scaled = self._scaled
        with igzip.open(self.path) if self.gzipped else self.path.open("rb") as stream:
            stream.read(self.offset)
            for run in runs:
                block = buffer[: run.stop - run.start]
                if stream.readinto(block.view(np.uint8).reshape(-1).data) != block.nbytes:
                    raise EOFError("it ends before the data that its header claims")
                yield block * slopes[run] + np.float32(self.intercept) if scaled else block
            # The checksum is verified only at the end of the stream.
            while stream.read(BLOCK_BYTES):
                pass
