"""What every tool's file is turned into: rows like those of clips.csv."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from features.annotations.annotation import plain
from features.annotations.media import Finder, path_in
from features.errors import InputError

DETAILS = ("people", "actor", "group", "split", "fold", "probability", "score")
"""A tier, attribute or field of such a name describes events, and holds no labels."""


@dataclass(frozen=True)
class Record:
    where: str
    """The file and the place in it, for messages."""
    recording: Path
    cells: dict[str, str]
    """By the columns of clips.csv. Without a label, the record only says that its recording was annotated."""
    origin: str
    """The file, or the observation in it: one pass over the recording."""


@dataclass
class Export:
    file: Path
    finder: Finder
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Each kind of thing that the user should know, with the cases of it."""
    consulted: set[Path] = field(default_factory=set)
    """Other files that were read."""
    _found: dict[tuple[str, ...], Path | None] = field(default_factory=dict)
    _named: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def at(self, place: str = "") -> Iterator[str]:
        """Gives the `where` of a place in the file. What goes wrong in the block is one problem, and stops no more."""
        where = f"{self.file}, {plain(place)[:100]}" if place else str(self.file)
        try:
            yield where
        except InputError as error:
            self.problems.append(f"{where}: {plain(str(error))}")
        except json.JSONDecodeError as error:
            self.problems.append(f"{where}: a cell is not JSON, as the tool wrote it ({error.msg}); export it again")
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is of the wrong kind"
            self.problems.append(f"{where}: not as the tool writes it ({plain(cause)[:100]}); export it again")

    def recording(self, *spellings: str) -> Path | None:
        """Raises InputError the first time that one is not found, and gives None after that."""
        if spellings not in self._found:
            self._found[spellings] = None
            found, written = self.finder.find(self.file.parent, spellings), path_in(spellings[0])
            if (other := self._named.setdefault(found, written)) != written:
                raise InputError(f'"{other[-80:]}" and "{written[-80:]}" cannot both be {found}; put in the other too')
            if found.suffix.lower() != Path(written).suffix.lower():
                self.remark("the recordings named are not there, and these stand in", found.name)
            self._found[spellings] = found
        return self._found[spellings]

    def implied(self, file: Path, alone: bool) -> Path:
        found = self.finder.implied(file, alone)
        if found.stem != file.stem:
            self.remark("no recording is named, so the events are taken to be in", found.name)
        return found

    def add(
        self,
        where: str,
        recording: Path | None,
        details: Mapping[str, object],
        label: object = "",
        span_s: Sequence[float] = (),
        part: str = "",
    ) -> None:
        """An event or, with neither label nor span, a recording that was annotated. `part` is of the file."""
        times = {name: round(time_s, 6) for name, time_s in zip(("start_s", "end_s"), span_s, strict=False)}
        given = {**details, "label": label, "start_s": "", "end_s": "", **times}
        cells = {name: "" if value is None else plain(str(value)) for name, value in given.items()}
        if span_s and not cells["label"]:
            self.remark("empty annotations are left out", where.removeprefix(f"{self.file}, "))
        elif span_s and span_s[0] == span_s[1]:
            self.remark("point events are left out, since they have no duration", cells["label"])
        elif recording:
            origin = f'"{plain(part)}" of {self.file.name}' if part else str(self.file)
            self.records.append(Record(where, recording, cells, origin))

    def remark(self, what: str, case: object) -> None:
        self.remarks[what].append(plain(str(case))[:80])
