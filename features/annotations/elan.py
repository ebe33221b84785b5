"""ELAN's annotation format, EAF 3.0."""

import itertools
import mimetypes
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from features.annotations.annotation import Annotation, lanes, path_from

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_ONE_TO_ONE = "Symbolic_Association"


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
    ids, slots = itertools.count(1), []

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
