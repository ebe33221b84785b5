import io
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest

import hlstcm
from features.errors import InputError
from features.video.live import LiveVideo, is_live, public_name
from hlstcm.use.timeline import events_of
from tests.learning.test_timeline import FPS, assert_same_events, episode, recording


def transport_stream(pictures, fps):
    """As bytes for each frame."""
    with av.open(file := io.BytesIO(), "w", "mpegts", options={"flush_packets": "1"}, buffer_size=188) as container:
        (height, width, _), ends = pictures[0].shape, [0]
        stream = container.add_stream("libx264", fps, {"tune": "zerolatency", "qp": "8"}, width=width, height=height)
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            ends.append(file.tell())
    return [file.getvalue()[start:end] for start, end in zip(ends, [*ends[1:], None], strict=True)]


@contextmanager
def camera(connections, every_s=0.0):
    """Serves each list of bytes to one connection that has the password, and then drops it."""
    left = list(connections)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == f"Basic {b64encode(b'me:secret').decode()}"
            self.send_response(401 if not known else 200 if left else 503)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            with suppress(OSError):
                for data in left.pop(0) if known and left else ():
                    self.wfile.write(data)
                    time.sleep(every_s)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}/live?key=secret"
        server.shutdown()


def greys(levels):
    return transport_stream([np.full((48, 64, 3), level, np.uint8) for level in levels], 25)


def test_a_stream_that_drops_is_taken_up_again_and_its_password_is_never_shown():
    told = []
    with camera([greys(range(0, 100, 5)), greys(range(100, 200, 5))]) as address:
        frames = [each for each in LiveVideo(address, told.append, give_up_s=0.4) if each[1] is not None]
        with pytest.raises(InputError, match="401") as refused:
            list(LiveVideo(address.replace(":secret", ":secret2"), told.append))
    np.testing.assert_allclose([pixels.mean() for _, pixels in frames], range(0, 200, 5), atol=2.5)
    assert np.diff([time_s for time_s, _ in frames]).min() == pytest.approx(0.04)
    assert [line.split()[2].rstrip(",") for line in told] == ["lost", "back", "lost"]
    assert "secret" not in " ".join([*told, str(refused.value)]) and refused.value.__context__ is None


def test_a_reader_that_falls_behind_skips_frames_and_says_so():
    told, seen = [], []
    with camera([greys(range(0, 240, 4))], every_s=0.02) as address:
        for _, pixels in LiveVideo(address, told.append, give_up_s=0):
            seen.append(pixels.mean())
            time.sleep(1.5 if len(seen) == 5 else 0)
    skipped = sum(int(line.split("skipped ")[1].split()[0]) for line in told if "fell behind" in line)
    assert skipped > 10 and len(seen) + skipped == 60


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://me:se@cret@host:554/a",
        "rtsp://me:se/cret@host/a",
        "rtsp://me:12#cret@host/a",
        "rtsp://host/user=me_password=secret",
        "http://host/a?password=x@secret",
        "rtsp:/me:secret@host",
        "me:secret@host/a",
    ],
)
def test_no_form_of_address_shows_its_password(address):
    assert is_live(address) and "cret" not in public_name(address) and "me:" not in public_name(address)


def test_watch_gives_the_timelines_events_within_two_seconds(pose_model):
    model, now = hlstcm.load(pose_model, device="cpu"), []
    points = recording(episode(0, 3, 4), episode(0, 1, 1) * np.nan, episode(2, 3, 4)).keypoints

    def feed():
        for frame, poses in enumerate(points):
            now.append(frame / FPS)
            yield poses

    told = [(notice, now[-1]) for notice in model.watch(feed(), fps=FPS)]
    assert [notice.status for notice, _ in told] == ["start", "end"] * 2
    assert_same_events(events_of(notice for notice, _ in told), model.timeline(points, fps=FPS))
    for notice, told_s in told:
        assert 0 < told_s - (notice.event.start_s if notice.status == "start" else notice.event.end_s) <= 2


def test_an_event_ends_when_the_feed_is_lost_or_interrupted(pose_model):
    model, frames = hlstcm.load(pose_model, device="cpu"), list(enumerate(recording(episode(0, 3, 1)).keypoints[:49]))

    def feed(last):
        yield from ((frame / FPS, poses) for frame, poses in frames)
        yield last()
        pytest.fail("the event was not ended")

    def interrupt():
        raise KeyboardInterrupt

    for last in (lambda: (20.0, None), interrupt):
        notices = model.watch(feed(last))
        assert [next(notices).status for _ in range(2)] == ["start", "end"]
    with pytest.raises(KeyboardInterrupt):
        next(notices)
