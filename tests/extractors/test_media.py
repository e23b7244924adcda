import shutil
import socket
import subprocess
import tracemalloc
from fractions import Fraction

import cv2
import numpy as np
import pytest
from conftest import write
from media import clip, pictures, sound, tone, write_media
from scipy.io import wavfile
from scipy.signal import resample_poly

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import AudioSource, Missing, VideoSource
from erc_pipeline.extractors.base import RATE, SpeakingFace
from erc_pipeline.extractors.media.audio import blocks, read_spans
from erc_pipeline.extractors.media.containers import duration
from erc_pipeline.extractors.media.levels import levelled
from erc_pipeline.extractors.media.probing import probe
from erc_pipeline.extractors.media.video import pictures_at
from erc_pipeline.extractors.visual.extractors import Expression
from erc_pipeline.extractors.visual.faces import crop, find_faces
from erc_pipeline.extractors.visual.speaking_face import speaking_faces


def heard(file, *span, **options):
    return read_spans([AudioSource(file, *span, **options)])[0]


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def face(file, *span, **options):
    return speaking_faces([(VideoSource(file, *span, **options), AudioSource(file, *span))], Expression())[0]


def grey(level):
    return np.full((32, 32, 3), level, np.uint8)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_u8", 8000, 1),
        ("a.wav", "pcm_f32le", 44_100, 2),
        ("a.mp4", "ac3", 48_000, 6),
        ("a.MP3", None, 44_100, 1),
        ("what? 100%: é.flac", None, 22_050, 2),
    ],
)
def test_any_audio_becomes_mono_at_16_khz(tmp_path, name, codec, rate, channels):
    samples = heard(write_media(tmp_path / name, np.tile(tone(2, 440, rate), (channels, 1)), codec=codec, rate=rate))
    assert len(samples) == pytest.approx(2 * RATE, rel=0.03)
    assert pitch(samples) == pytest.approx(440, abs=2)


def test_the_default_track_is_heard_unless_one_is_chosen(tmp_path):
    file = write_media(tmp_path / "a.mkv", tone(1, 300), tone(1, 900), default=1)
    assert (pitch(heard(file)), pitch(heard(file, track=0))) == pytest.approx((900, 300), abs=3)
    with pytest.raises(FileError, match="no audio track 3"):
        heard(file, track=2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.ts", {"offset": 100}),
        ("a.mpg", {"codec": "mp2", "video_codec": "mpeg2video"}),
        ("a.webm", {"codec": "libopus", "video_codec": "libvpx", "muxer": {"live": "1"}}),
    ],
)
def test_times_match_a_players_clock_after_a_seek(tmp_path, name, options):
    samples = np.concatenate([np.zeros(65 * RATE), tone(1), np.zeros(4 * RATE)])
    times = np.r_[np.arange(0, 64, 0.4), 65, 66, 67, 68, 69]  # a variable frame rate
    if name == "a.mpg":  # which this format cannot hold
        times = np.arange(70 * 25) / 25
    frames = [grey(200 if 65 <= time < 66 else 20) for time in times]
    file = write_media(tmp_path / name, samples, frames=frames, times=times, **options)
    assert duration(file) == pytest.approx(70, abs=1.1)
    assert np.argmax(np.abs(heard(file, 64, 67)) > 0.1) / RATE == pytest.approx(1, abs=0.1)
    assert [picture.mean() > 100 for picture in pictures_at(file, [64.7, 65.5, 66.5])] == [False, True, False]


@pytest.mark.parametrize(
    ("name", "codec", "balance"), [("a.wav", None, -1), ("a.m4a", None, -0.8), ("a.wav", "pcm_u8", -1)]
)
def test_stereo_in_opposite_phase_is_heard_as_mono(tmp_path, name, codec, balance):
    speech = sound(0)[: 2 * RATE]
    mixed = heard(write_media(tmp_path / name, [speech, balance * speech], codec=codec))[: len(speech)]
    assert np.corrcoef(mixed, speech)[0, 1] > 0.97
    assert mixed.std() > speech.std()


@pytest.mark.parametrize(("count", "stated"), [(3, False), (4, False), (6, True), (8, False), (10, False)])
def test_no_microphone_is_dropped_as_an_lfe_channel(tmp_path, count, stated):
    channels = np.kron(np.eye(count), tone(1, 500)).astype(np.float32)
    wavfile.write(file := tmp_path / "a.wav", RATE, channels.T)
    file = write_media(file, channels) if stated else file
    assert heard(file).reshape(count, -1).std(1).min() > 0.05
    assert heard(file, channel=count - 1).reshape(count, -1).std(1).argmax() == count - 1
    with pytest.raises(FileError, match=f"no audio channel {count}"):
        heard(file, channel=count)


def test_a_true_lfe_channel_is_left_out(tmp_path):
    channels = np.zeros((6, 2 * RATE))
    channels[2], channels[3] = tone(2, 440) / 4, tone(2, 60)
    assert pitch(heard(write_media(tmp_path / "a.wav", channels))) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(
    ("name", "offsets", "options"),
    [
        ("a.ts", (0, 0, 0), {}),
        ("a.ts", (500, 2, 900), {}),
        ("a.vob", (0, 0, 0), {"codec": "ac3", "video_codec": "mpeg2video", "rate": 48_000}),
    ],
)
def test_joined_files_whose_timestamps_start_again_are_decoded_whole(tmp_path, name, offsets, options):
    def part(number):
        samples, frames = tone(25, 300 * (number + 1), options.get("rate", RATE)), [grey(80 * number)] * 625
        file = tmp_path / str(number) / name
        return write_media(file, samples, frames=frames, times=np.arange(625) / 25, offset=offsets[number], **options)

    file = write(tmp_path / name, b"".join(part(number).read_bytes() for number in range(3)))
    assert probe(file, False)["duration"] == pytest.approx(75, abs=0.5)
    assert len(heard(file)) / RATE == pytest.approx(75, abs=0.5)
    for time, number in ((23, 0), (26, 1), (48, 1), (51, 2), (73, 2)):
        assert pitch(heard(file, time, time + 1)) == pytest.approx(300 * (number + 1), abs=3)
        assert next(pictures_at(file, [time])).mean() == pytest.approx(80 * number, abs=8)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="PyAV cannot encode Theora")
def test_theoras_empty_packets_repeat_a_frame(tmp_path):
    source = write_media(tmp_path / "a.mkv", tone(4), frames=[grey(20)] * 30 + [grey(200)] * 30)
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-c:v", "libtheora", file := tmp_path / "a.ogv"], check=True)
    assert [picture.mean() > 100 for picture in pictures_at(file, [0.5, 1.5, 2.5, 3.8])] == [False, False, True, True]


@pytest.mark.parametrize(("width", "corner", "portrait"), [(224, (0, 1696), False), (320, (880, 20), True)])
def test_a_thumbnail_beside_a_shared_screen_is_read(tmp_path, width, corner, portrait):
    slide = cv2.putText(np.full((1080, 1920, 3), 245, np.uint8), "Results", (200, 200), 0, 4, (0, 0, 0), 8)
    if portrait:
        slide[300:660, 900:1220] = pictures(0)[0][:, 320:]
    frames = []
    for picture in pictures(0)[::2]:
        thumbnail = cv2.resize(picture[:, :320], (width // 2, width * 9 // 16), interpolation=cv2.INTER_AREA)
        frames.append(slide.copy())
        frames[-1][corner[0] :, corner[1] :][: len(thumbnail), : width // 2] = thumbnail
    found = face(write_media(tmp_path / "a.mp4", sound(0), frames=frames, times=np.arange(len(frames)) / 7.5))
    assert found.height < 0.1
    people = [crop(pictures(0)[0], x, 48) for x in sorted(find_faces(pictures(0)[0]), key=lambda x: x.centre[0])]
    assert np.argmin([np.abs(found.crops.mean(0) - person).mean() for person in people]) == 0


def test_a_spans_samples_do_not_depend_on_the_others(sample):
    spans = [AudioSource(sample, 1, 2), AudioSource(sample, 7.3, 9)]
    assert np.array_equal(read_spans(spans)[1], read_spans(spans[1:])[0])


def test_levels_are_limited_and_gain_does_not_matter():
    speech = sound(0)
    assert np.abs(levelled(np.r_[5 * speech, 90, -90])).max() < 1
    np.testing.assert_allclose(levelled(speech / 10), levelled(speech), atol=1e-5)
    assert levelled(speech[:800]) == Missing("shorter than 100 ms")
    assert levelled(np.zeros(RATE, np.float32)) == Missing("silent")


def test_faces_are_found_as_a_player_shows_them(tmp_path):
    upright = face(clip(tmp_path / "plain.mp4", 0))
    turned = write_media(tmp_path / "turned.mp4", sound(0), frames=[np.rot90(x) for x in pictures(0)], rotation=-90)
    narrow = [cv2.resize(picture, (320, 360)) for picture in pictures(0)]
    squeezed = write_media(tmp_path / "squeezed.mp4", sound(0), frames=narrow, aspect=Fraction(2))
    for file in (turned, squeezed):
        assert np.abs(face(file).crops.mean(0) - upright.crops.mean(0)).mean() < 12


def test_the_speaker_is_chosen_over_a_larger_listener(tmp_path):
    def staged(picture):
        small = cv2.copyMakeBorder(cv2.resize(picture[:, :320], (200, 226)), 67, 67, 60, 60, cv2.BORDER_REPLICATE)
        return np.hstack([small, picture[:, 320:]])

    file = write_media(tmp_path / "a.mp4", sound(0), frames=[staged(picture) for picture in pictures(0)])
    assert face(file).height == pytest.approx(face(file, region=(0, 0.5)).height, abs=0.04)
    assert "only a listener" in face(file, region=(0.5, 1)).reason


def test_what_is_not_there_is_masked_with_its_reason(tmp_path):
    blank = [np.full_like(pictures(0)[0], 128)] * 45
    no_sound = write_media(tmp_path / "mute.mp4", frames=pictures(0))
    glimpse = write_media(tmp_path / "glimpse.mp4", frames=pictures(0)[:3] + blank)
    assert heard(no_sound) == Missing("no audio track")
    assert isinstance(face(no_sound), SpeakingFace)
    assert face(no_sound, 50, 52) == Missing("past the end of the video")
    assert face(write_media(tmp_path / "blank.mp4", frames=blank)) == Missing("no face found")
    assert face(glimpse) == Missing("no face stays on screen long enough")
    assert face(write_media(tmp_path / "a.wav", sound(0))) == Missing("no video track")
    assert heard(tmp_path / "a.wav", 50, 52) == Missing("past the end of the audio")


def test_cover_art_is_not_video(tmp_path):
    jpeg = cv2.imencode(".jpg", pictures(0)[0])[1].tobytes()
    body = b"\0image/jpeg\0\3\0" + jpeg
    frame = b"APIC" + len(body).to_bytes(4) + b"\0\0" + body
    tag = b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame
    plain = write_media(tmp_path / "plain.mp3", sound(0), muxer={"id3v2_version": "0"})
    assert face(write(tmp_path / "art.mp3", tag + plain.read_bytes())) == Missing("no video track")


def test_a_truncated_file_is_no_silent_success(sample):
    sample.write_bytes(sample.read_bytes()[:100_000])
    with pytest.raises(FileError, match="truncated"):
        heard(sample)


def test_a_playlist_opens_neither_the_network_nor_another_file(tmp_path):
    write_media(tmp_path / "secret.wav", tone(1))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.1)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        for name, text in (
            ("a.mp4", playlist),
            ("a.m3u8", playlist),
            ("b.mp4", "ffconcat version 1.0\nfile secret.wav"),
        ):
            with pytest.raises(FileError, match="not a video or audio file"):
                probe(write(tmp_path / name, text), False)
        with pytest.raises(TimeoutError):
            server.accept()


def test_frames_past_the_limit_are_refused(sample, monkeypatch):
    monkeypatch.setattr("erc_pipeline.extractors.media.video.MAX_FRAME_PIXELS", 1000)
    with pytest.raises(FileError, match="640×360 frames are past the limit"):
        face(sample)


def test_memory_does_not_grow_with_a_recordings_length(tmp_path):
    def peak(minutes):
        times = np.arange(60 * minutes)
        frames = [cv2.resize(grey(90), (160, 90))] * len(times)
        file = write_media(tmp_path / f"{minutes}.mkv", tone(60 * minutes), frames=frames, times=times, codec="flac")
        tracemalloc.start()
        assert sum(len(block) for block in blocks(AudioSource(file), 20)) == 60 * minutes * RATE
        assert sum(1 for _ in pictures_at(file, times)) == len(times)
        assert len(heard(file, times[-1] - 3, times[-1])) == 3 * RATE
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(20) < 1.25 * peak(2)


def test_a_face_at_the_pictures_edge_keeps_its_place():
    [left, _] = sorted(find_faces(pictures(0)[0][110:, 125:]), key=lambda face: face.centre[0])
    assert left.centre == pytest.approx((45, 55), abs=25)


def test_searching_near_a_face_finds_it_where_the_whole_search_does():
    left, right = sorted(find_faces(pictures(0)[0]), key=lambda face: face.centre[0])
    for known in (left, right):
        [found] = find_faces(pictures(0)[0], near=[known])
        assert found.box == pytest.approx(known.box, abs=6)
        assert found.landmarks == pytest.approx(known.landmarks, abs=6)


def test_resampling_agrees_with_scipy(tmp_path):
    high = resample_poly(sound(0), 3, 1)
    decoded = heard(write_media(tmp_path / "a.wav", high, rate=3 * RATE))
    assert np.corrcoef(decoded[:30_000], sound(0)[:30_000])[0, 1] > 0.99


def test_phone_browser_and_broadcast_files(data):
    shapes = {}
    for file in (data / "containers").iterdir():
        found = probe(file, True)
        assert len(heard(file)) / RATE == pytest.approx(found["duration"], abs=0.3), file
        if found["video"]:
            shapes[file.name] = next(pictures_at(file, [0.2])).shape[:2]
    assert shapes["ios9.mov"] == (640, 360)
    assert shapes["weird_aspect.small.mpg"] == (288, 501)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    file = write_media(tmp_path / "a.wav", tone(1))
    clean = heard(file)
    assert b"Lavf" in file.read_bytes()  # the encoder's tag
    file.write_bytes(file.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert np.array_equal(heard(file), clean)
