"""Staged input, kept under the job's folder until the input or the way to stage it changes."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from headframe.core.run import Run
from headframe.infra.codec import pack, unpack
from headframe.infra.location import Location
from headframe.ingest.files import fingerprint
from headframe.schemas.checks import expected_columns
from headframe.schemas.errors import TransientError
from headframe.steps.stage.records import Converted, InputFile

_RECORD = "_record"
_CLAIM = "staging-key"


def staging_key(run: Run[Any], files: list[InputFile], learns: str) -> str:
    """Equal keys mean equal staged rows."""
    job = run.job
    settings = [
        job.source.model_dump(exclude={"max_rejected"}),
        job.evaluate.model_dump(exclude={"refit"}),
        job.seed,
        job.shuffle,
    ]
    facts = [version("headframe"), learns, files, settings, sorted(expected_columns(job.expect))]
    return hashlib.sha256(pack(facts)).hexdigest()[:24]


@dataclass(frozen=True)
class Cache:
    """Runs share entries. One appears by a rename, and goes when it is out of date and no run claims it."""

    run: Run[Any]
    key: str

    @property
    def draft(self) -> Location:
        return self.run.work / "staging"

    @property
    def _entry(self) -> Location:
        return self.run.home / "_staged" / self.key

    def claim(self) -> list[Converted] | None:
        """Protect the entry while this run lasts, and return it if it is there and untouched."""
        if self.run.engine.replaying and (self.run.work / _CLAIM).read_bytes() != self.key.encode():
            raise TransientError("The source changed while it was being read, so nothing was staged. Run again.")
        (self.run.work / _CLAIM).write_bytes(self.key.encode())
        try:
            inputs: list[Converted] = unpack((self._entry / _RECORD).read_bytes(), self._entry.connection)
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            inputs = []
        now = {entry.location.name: fingerprint(entry) for entry in self._entry.children()}
        if not inputs or any(now.get(chunk.file.name) != chunk.fingerprint for each in inputs for chunk in each.chunks):
            self._entry.delete()
            return None
        return self._located(inputs)

    def keep(self, inputs: list[Converted]) -> list[Converted]:
        (self.draft / _RECORD).write_bytes(pack(inputs))
        try:
            self.draft.rename(self._entry)
        except FileExistsError:
            # Another run has just staged the same rows.
            self.draft.delete()
        return self._located(inputs)

    def prune(self) -> None:
        for entry in self._entry.parent.children():
            old, doomed = entry.location, self.run.work / "pruned"
            if old.name in self._claimed():
                continue
            with suppress(FileNotFoundError, FileExistsError):
                old.rename(doomed)
                # A run that claimed it in the meantime may already have seen it.
                if old.name in self._claimed():
                    doomed.rename(old)
            doomed.delete()

    def _claimed(self) -> set[str]:
        keys = set()
        for work in self.run.work.parent.children():
            with suppress(FileNotFoundError, NotADirectoryError):
                keys.add((work.location / _CLAIM).read_bytes().decode())
        return keys

    def _located(self, inputs: list[Converted]) -> list[Converted]:
        """With the chunks where they are now: the folder has been renamed, and the store may have moved."""
        return [
            replace(each, chunks=[replace(chunk, file=self._entry / chunk.file.name) for chunk in each.chunks])
            for each in inputs
        ]
