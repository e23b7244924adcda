"""Follow faces through an utterance, and choose the one whose mouth moves while the voice sounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from erc_pipeline.core.limits import MAX_UTTERANCE_SECONDS
from erc_pipeline.core.records import AudioSource, Missing, VideoSource
from erc_pipeline.extractors.base import RATE, Samples, SpeakingFace, VisualExtractor
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.levels import FRAME, SILENCE, frame_levels
from erc_pipeline.extractors.media.probing import probe
from erc_pipeline.extractors.media.video import LONGEST_SIDE, Picture, pictures_at
from erc_pipeline.extractors.visual.faces import DETECTION_SIDE, Face, crop, find_faces

FEWEST_FRAMES, MOST_FRAMES = 3, 120
SHOT_CHANGE = 28  # mean difference of two thumbnails, out of 255
SECONDS_BETWEEN_SEARCHES = 1.4
LEAST_MOVEMENT = 0.012  # a frozen face gives 0, and a talking one 0.03 to 0.25
LEAST_SHARE = 0.2  # of the utterance's frames; a face seen in fewer may be anyone's
STILL = 0.7  # of a shared screen's pixels stay as they were
EDGE, LARGEST_THUMBNAIL_FACE = 0.25, 0.15  # as shares of the picture
# Rows and columns in a 64-pixel crop.
MOUTH, EYES_AND_NOSE = (slice(41, 57), slice(19, 45)), (slice(19, 37), slice(15, 49))
REACH = 6


def change(before: np.ndarray, after: np.ndarray, part: tuple[slice, slice]) -> float:
    """How unlike its former self a part of the face is, wherever it has shifted to: 0 for no change."""
    rows, columns = (slice(axis.start - REACH, axis.stop + REACH) for axis in part)
    return 1 - float(cv2.matchTemplate(after[rows, columns], before[part], cv2.TM_CCOEFF_NORMED).max())


def mouth_movement(before: Picture, after: Picture, face: Face, moved: Face) -> float:
    """Change at the mouth beyond the change at the eyes, which a turning head causes as well."""
    # Both crops take one size and tilt, so that the detector's jitter is not mistaken for movement.
    shift = moved.centre - face.centre
    followed = Face(face.box + np.append(shift, [0, 0]).astype(np.float32), face.landmarks + shift, face.confidence)
    first, second = (
        cv2.GaussianBlur(cv2.cvtColor(crop(picture, seen, 64), cv2.COLOR_BGR2GRAY), (3, 3), 0)
        for picture, seen in ((before, face), (after, followed))
    )
    return max(0.0, change(first, second, MOUTH) - 0.5 * change(first, second, EYES_AND_NOSE))


@dataclass
class Track:
    """One face within one shot."""

    faces: list[Face] = field(default_factory=list)
    crops: list[Picture] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    movements: list[float] = field(default_factory=list)  # between each frame and the next

    def speaking(self, voiced: np.ndarray) -> float:
        """Mouth movement while the voice sounds, less a part of the movement while it does not."""
        if not self.movements:
            return 0.0
        weights = np.array([voiced[frame] for frame in self.frames[:-1]])
        movement = np.minimum(self.movements, 0.3)
        with_voice = movement @ weights / max(weights.sum(), 0.5)
        without = movement @ (1 - weights) / max((1 - weights).sum(), 2.0)
        return float(with_voice - 0.3 * without)


class Tracker:
    """Collects the tracks of one utterance, a picture at a time."""

    picture_side, detection_side = LONGEST_SIDE, DETECTION_SIDE

    def __init__(self, source: VideoSource, times: np.ndarray, extractor: VisualExtractor) -> None:
        self.source, self.times, self.extractor = source, times, extractor
        self.tracks: list[Track] = []
        self.seen, self.searched, self.still = 0, 0.0, False
        self.previous: tuple[Picture, np.ndarray] | None = None

    def faces_in(self, picture: Picture, known: list[Face]) -> list[Face]:
        """The whole picture is searched now and then, and whenever a face that was there is lost."""
        weights = self.extractor.detector_weights
        if known and self.times[self.seen] - self.searched < SECONDS_BETWEEN_SEARCHES:
            found = find_faces(picture, weights, known, self.detection_side)
            if all(any(continues(last, face) for face in found) for last in known):
                return found
        self.searched = self.times[self.seen]
        return find_faces(picture, weights, side=self.detection_side)

    def add_frame(self, whole: Picture) -> None:
        left, right = (round(edge * whole.shape[1]) for edge in self.source.region)
        picture = whole[:, left:right]
        thumbnail = cv2.resize(picture[::8, ::8], (16, 9), interpolation=cv2.INTER_AREA)
        same_shot = self.previous is not None and cv2.absdiff(thumbnail, self.previous[1]).mean() < SHOT_CHANGE
        if self.previous and not self.still and picture.shape == self.previous[0].shape:
            self.still = bool(np.mean(cv2.absdiff(picture[::8, ::8], self.previous[0][::8, ::8]) == 0) > STILL)
        open_tracks = [track for track in self.tracks if same_shot and track.frames[-1] == self.seen - 1]
        for face in self.faces_in(picture, [track.faces[-1] for track in open_tracks]):
            track = next((track for track in open_tracks if continues(track.faces[-1], face)), None)
            if track and self.previous:
                open_tracks = [other for other in open_tracks if other is not track]
                track.movements.append(mouth_movement(self.previous[0], picture, track.faces[-1], face))
            else:
                track = Track()
                self.tracks.append(track)
            track.faces.append(face)
            track.frames.append(self.seen)
            track.crops.append(crop(picture, face, self.extractor.crop_size))
        self.seen += 1
        self.height = len(picture)
        self.previous = (picture, thumbnail) if self.seen < len(self.times) else None

    def voiced(self, sound: Samples | Missing) -> np.ndarray:
        """For each step from one frame to the next, how much of it has voice, from 0 to 1."""
        levels = np.zeros(0) if isinstance(sound, Missing) else frame_levels(sound)
        if not len(levels) or levels.max() < SILENCE:
            return np.ones(len(self.times))
        loud = levels > np.percentile(levels, 95) / 6
        edges = np.round((self.times - (self.source.start or 0)) * RATE / FRAME).astype(int)
        return np.array([min(1.0, 2 * part.mean()) if len(part) else 0.0 for part in np.split(loud, edges)[1:]])

    def speaker(self, sound: Samples | Missing) -> SpeakingFace | Missing:
        if not self.seen:
            return Missing("past the end of the video")
        if not self.tracks:
            return Missing("no face found")
        lasting = [track for track in self.tracks if len(track.frames) >= max(2, LEAST_SHARE * self.seen)]
        if not lasting:
            return Missing("no face stays on screen long enough")
        voiced = self.voiced(sound)
        speaking = [track for track in lasting if track.speaking(voiced) >= LEAST_MOVEMENT]
        if not speaking:
            return Missing("only a listener is on screen: no mouth moves with the voice")
        # Tiny faces are noisy, and brief tracks are weak evidence.
        best = max(
            speaking, key=lambda t: t.speaking(voiced) * math.sqrt(len(t.movements) * min(t.faces[0].height, 60))
        )
        return SpeakingFace(
            crops=np.stack(best.crops),
            height=float(np.mean([face.height for face in best.faces])) / self.height,
            confidence=float(np.mean([face.confidence for face in best.faces])),
            share_of_frames=len(best.frames) / self.seen,
        )


class ThumbnailTracker(Tracker):
    """Looks closer, for the small picture of the speaker that a call puts at the edge of a shared screen."""

    picture_side, detection_side = 1920, 1280

    def faces_in(self, picture: Picture, known: list[Face]) -> list[Face]:
        if self.seen and not self.tracks and self.times[self.seen] - self.searched < SECONDS_BETWEEN_SEARCHES:
            return []
        size = np.array(picture.shape[1::-1])
        return [
            face
            for face in super().faces_in(picture, known)
            if face.height < LARGEST_THUMBNAIL_FACE * size[1] and np.abs(face.centre / size - 0.5).max() > 0.5 - EDGE
        ]


def continues(last: Face, face: Face) -> bool:
    return bool(np.linalg.norm(face.centre - last.centre) < 0.6 * last.height and 0.7 < face.height / last.height < 1.4)


def speaking_faces(
    spans: Sequence[tuple[VideoSource, AudioSource | None]], extractor: VisualExtractor
) -> list[SpeakingFace | Missing]:
    """The speaker's face in each of some spans of one file, from one pass over the video."""
    file = spans[0][0].file
    found = probe(file, subtitles=False)
    if not found["video"]:
        return [Missing("no video track")] * len(spans)
    trackers: dict[int, Tracker] = {}
    for index, (source, _) in enumerate(spans):
        start = source.start or 0.0
        seconds = (found["duration"] if source.end is None else source.end) - start
        if seconds <= MAX_UTTERANCE_SECONDS:
            count = int(np.clip(round(seconds * extractor.frames_per_second), FEWEST_FRAMES, MOST_FRAMES))
            trackers[index] = Tracker(source, start + (np.arange(count) + 0.5) * max(seconds, 0) / count, extractor)
    sounds = sounds_of([audio for _, audio in spans])
    follow(file, list(trackers.values()))
    faces = {index: tracker.speaker(sounds[spans[index][1]]) for index, tracker in trackers.items()}
    closer = {
        index: ThumbnailTracker(tracker.source, tracker.times, extractor)
        for index, tracker in trackers.items()
        if isinstance(faces[index], Missing) and tracker.seen and (tracker.still or not tracker.tracks)
    }
    follow(file, list(closer.values()))
    for index, tracker in closer.items():
        if isinstance(face := tracker.speaker(sounds[spans[index][1]]), SpeakingFace):
            faces[index] = face
    return [faces.get(index, Missing.too_long()) for index in range(len(spans))]


def follow(file: Path, trackers: Sequence[Tracker]) -> None:
    if schedule := sorted((time, index) for index, tracker in enumerate(trackers) for time in tracker.times):
        pictures = pictures_at(file, [time for time, _ in schedule], trackers[0].picture_side)
        for picture, (_, index) in zip(pictures, schedule, strict=False):
            trackers[index].add_frame(picture)


def sounds_of(sources: Sequence[AudioSource | None]) -> dict[AudioSource | None, Samples | Missing]:
    sounds: dict[AudioSource | None, Samples | Missing] = {None: Missing("no audio")}
    given = [source for source in sources if source]
    for stream in {source._replace(start=None, end=None) for source in given}:
        together = [source for source in given if source._replace(start=None, end=None) == stream]
        sounds |= zip(together, read_spans(together), strict=True)
    return sounds
