import cv2
import numpy as np

from features.clips import Source
from features.contact_sheet import contact_sheet
from features.drawing import colour_of
from tests.tracking.scenes import scene, walker


def where(picture, colour):
    return np.argwhere((picture == colour).all(-1))


def test_boxes_lie_on_the_frames_that_they_belong_to(tmp_path):
    people = scene(walker(100, 500, frames=16))
    for frame, (left, top, right, bottom) in enumerate(people.boxes[:, 0].astype(int)):
        pixels = np.zeros((480, 640, 3), np.uint8)
        pixels[top:bottom, left:right, 1] = 255
        cv2.imwrite(str(tmp_path / f"{frame}.png"), pixels)
    tiles = np.hsplit(contact_sheet([("walk", Source(str(tmp_path)), people)])[20:], 8)
    for tile in tiles:
        body, outline = where(tile, (0, 255, 0)), where(tile, colour_of(0))
        assert (outline.min(0) <= body.min(0)).all()
        assert (body.max(0) <= outline.max(0)).all()
        np.testing.assert_allclose(body.mean(0), outline.mean(0), atol=8)


def test_rows_without_video_in_metres_without_people_or_with_a_lost_video(tmp_path):
    pair, nobody = scene(walker(-100, 0) / 120, walker(300, 200) / 120), scene(walker(0, 0, seen=slice(0)))
    rows = [("étreinte", Source(), pair), ("empty", Source(), nobody), ("lost", Source(str(tmp_path / "a.mp4")), pair)]
    drawn = [[len(where(row, colour_of(id_))) > 100 for id_ in (0, 1)] for row in np.vsplit(contact_sheet(rows), 3)]
    assert drawn == [[True, True], [False, False], [True, True]]
