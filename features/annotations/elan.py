"""ELAN's own files (.eaf), in and out."""

import itertools
import mimetypes
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from features.annotations.annotation import Annotation, lanes, path_from, plain
from features.annotations.export import Export
from features.annotations.spreadsheets import MAX_BYTES
from features.annotations.tiers import Mark, add_marks
from features.errors import InputError
from features.formats.text import read_text

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_ONE_TO_ONE = "Symbolic_Association"
_PROPERTIES = ("fps", "group", "split", "fold")
_DEEPEST = 16
"""Levels of dependent tiers. Without a limit, annotations that refer to each other would be followed for ever."""


def read_eaf(export: Export, text: str) -> None:
    root = _document(export.file, text)
    with export.at():
        recording, origin_s = _recording(export, root)
        slots = {each.attrib["TIME_SLOT_ID"]: each.get("TIME_VALUE") for each in root.iterfind("TIME_ORDER/TIME_SLOT")}
        tier_of = {each: tier for tier in root.iterfind("TIER") for each in tier.iterfind("ANNOTATION/*")}
        annotations = {each.attrib["ANNOTATION_ID"]: each for each in tier_of}
        marks = []
        for tier in root.iterfind("TIER"):
            name, participant = plain(tier.attrib["TIER_ID"]), tier.get("PARTICIPANT", "")
            for annotation in tier.iterfind("ANNOTATION/*"):
                timed = annotation
                for _ in range(_DEEPEST):
                    timed = annotations[above] if (above := timed.get("ANNOTATION_REF")) else timed
                start_ms, end_ms = (slots[timed.attrib[bound]] for bound in ("TIME_SLOT_REF1", "TIME_SLOT_REF2"))
                if start_ms is None or end_ms is None:
                    export.remark("annotations that are not aligned in time are left out, on", name)
                    continue
                span_s = (origin_s + int(start_ms) / 1000, origin_s + int(end_ms) / 1000)
                where = f'{export.file}, tier "{name[:80]}" at {int(start_ms) / 1000:.10g} s'
                parent = "" if timed is annotation else plain(tier_of[timed].attrib["TIER_ID"])
                value = plain(annotation.findtext("ANNOTATION_VALUE", ""))
                marks.append(Mark(where, name, span_s, value, participant, parent))
        properties = {each.get("NAME", ""): each.text or "" for each in root.iterfind("HEADER/PROPERTY")}
        add_marks(export, recording, marks, {name: properties.get(name, "") for name in _PROPERTIES})


def recording_of(export: Export, eaf: Path) -> tuple[Path | None, float]:
    """The recording of another file, from which `export`'s was made, and how many seconds into it ELAN's 0 lies."""
    export.consulted.add(eaf)
    return _recording(Export(eaf, export.finder), _document(eaf, read_text(eaf, MAX_BYTES)))


def _document(path: Path, text: str) -> Element:
    if "<!DOCTYPE" in text:  # where entities are defined, which can swell to gigabytes or name other files
        raise InputError(f"{path}: has a DOCTYPE, which ELAN never writes; remove it")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise InputError(f"{path}: not XML as ELAN writes it ({error}); save it again from ELAN") from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: is XML, but not an ELAN document")
    return root


def _recording(export: Export, root: Element) -> tuple[Path | None, float]:
    """The first that is not sound alone."""
    media = sorted(root.iterfind("HEADER/MEDIA_DESCRIPTOR"), key=lambda each: "audio" in each.get("MIME_TYPE", ""))
    if not media:
        return export.implied(export.file, alone=True), 0
    spellings = filter(None, (media[0].get(name) for name in ("RELATIVE_MEDIA_URL", "MEDIA_URL")))
    recording = export.recording(*spellings)
    if recording and any("audio" not in each.get("MIME_TYPE", "") for each in media[1:]):
        export.remark("of several videos, only the first is used", recording.name)
    return recording, int(media[0].get("TIME_ORIGIN", 0)) / 1000


def eaf_bytes(folder: Path, recording: Path, annotations: Sequence[Annotation], fps: float | None) -> bytes:
    """The tier `events` holds the labels, and tiers below it such as `people@events` the details.

    ELAN allows no overlap within a tier, so there may be an `events 2`, and so on.
    """
    now = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="hlstcm", DATE=now, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    # ELAN takes these "URLs" as paths: it would not find a file whose spaces were written as %20.
    media = {"MEDIA_URL": "file:///" + recording.as_posix().lstrip("/")}
    if not Path(relative := path_from(folder, recording)).is_absolute():
        media["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    kind = mimetypes.guess_type(f"a{recording.suffix}")[0] or ""
    SubElement(header, "MEDIA_DESCRIPTOR", media, MIME_TYPE=kind if kind.startswith("video/") else "unknown")
    if fps:
        SubElement(header, "PROPERTY", NAME="fps").text = str(fps)
    order = SubElement(root, "TIME_ORDER")
    ids = itertools.count(1)
    slots: list[tuple[int, str]] = []

    def add(tier: Element, tag: str, value: str, **attributes: str) -> str:
        name = f"a{next(ids)}"
        annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes, ANNOTATION_ID=name)
        SubElement(annotation, "ANNOTATION_VALUE").text = value
        return name

    columns = ["people", "actor"]
    columns += [name for name in ("probability", "group") if any(_details(each)[name] for each in annotations)]
    for number, lane in enumerate(lanes(annotations) or [[]], 1):
        name = "events" if number == 1 else f"events {number}"
        tier = SubElement(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF="event")
        below = {
            column: SubElement(root, "TIER", TIER_ID=f"{column}@{name}", LINGUISTIC_TYPE_REF="detail", PARENT_REF=name)
            for column in columns
        }
        for each in lane:
            slots += [(time_ms, f"ts{place}") for place, time_ms in enumerate(each.span_ms, len(slots) + 1)]
            bounds = {"TIME_SLOT_REF1": slots[-2][1], "TIME_SLOT_REF2": slots[-1][1]}
            parent = add(tier, "ALIGNABLE_ANNOTATION", each.label, **bounds)
            for column, value in _details(each).items():
                if value:
                    add(below[column], "REF_ANNOTATION", value, ANNOTATION_REF=parent)
    for time_ms, slot in sorted(slots, key=lambda each: each[0]):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time_ms))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(next(ids) - 1)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="event", TIME_ALIGNABLE="true")
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="detail", TIME_ALIGNABLE="false", CONSTRAINTS=_ONE_TO_ONE)
    SubElement(root, "CONSTRAINT", STEREOTYPE=_ONE_TO_ONE, DESCRIPTION="1-1 association with a parent annotation")
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _details(annotation: Annotation) -> dict[str, str]:
    return {
        "people": " ".join(map(str, annotation.people)),
        "actor": "" if annotation.actor is None else str(annotation.actor),
        "probability": "" if annotation.probability is None else f"{annotation.probability:.3f}",
        "group": annotation.group,
    }
