"""Find faces with YuNet, and crop them upright."""

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from erc_pipeline.core.errors import ErcError
from erc_pipeline.extractors.base import uses_yuface
from erc_pipeline.extractors.hub import yunet_weights
from erc_pipeline.extractors.media.video import Picture

DETECTION_SIDE = 320
CONFIDENCE = 0.6
USUAL_WIDTH, MOST_WIDENING = 0.8, 1.35  # a face's width over its height in FER2013; in profile it is far less
GRID = 32  # pixels to a cell of YuNet's coarsest layer
SURROUNDINGS = 0.7  # from a face's centre, in its heights

THIS_THREAD = threading.local()

warnings.filterwarnings("ignore", "Image size .* is too large", module="yuface")  # it is only slower
cv2.setNumThreads(0)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # OpenCV 5 warns each time that it loads YuNet


@dataclass(frozen=True)
class Face:
    box: NDArray[np.float32]  # left, top, width, height
    landmarks: NDArray[np.float32]  # (5, 2): the eyes, the nose, the corners of the mouth
    confidence: float

    @property
    def centre(self) -> np.ndarray:
        return self.box[:2] + self.box[2:] / 2

    @property
    def height(self) -> float:
        return float(self.box[3])


def opencv_detector(weights: Path | None) -> cv2.FaceDetectorYN:
    """A detector keeps its input's size between calls, so each thread has its own."""
    loaded: dict[Path | None, cv2.FaceDetectorYN] = vars(THIS_THREAD).setdefault("detectors", {})
    if weights not in loaded:
        file = yunet_weights(weights)
        try:
            loaded[weights] = cv2.FaceDetectorYN.create(str(file), "", (DETECTION_SIDE, DETECTION_SIDE), CONFIDENCE)
        except cv2.error as error:
            raise ErcError(f"{file}: OpenCV cannot load this as YuNet's ONNX weights.") from error
    return loaded[weights]


def detections(picture: Picture, weights: Path | None) -> np.ndarray:
    """One row a face: box (4), landmarks (10), confidence."""
    if uses_yuface(weights):
        import yuface

        percentages, boxes, landmarks = yuface.detect(picture, conf=CONFIDENCE)
        return np.column_stack([boxes, landmarks, percentages / 100])
    detector = opencv_detector(weights)
    detector.setInputSize((picture.shape[1], picture.shape[0]))
    _, rows = detector.detect(picture)
    return np.zeros((0, 15)) if rows is None else rows


def find_faces(
    picture: Picture, weights: Path | None = None, near: Sequence[Face] = (), side: int = DETECTION_SIDE
) -> list[Face]:
    """With `near`, only around those faces: YuNet's time goes with the area that it searches."""
    scale = min(1.0, side / max(picture.shape))
    if min(picture.shape[:2]) * scale < GRID:
        return []
    small: np.ndarray = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    corner = np.zeros(2, int)
    if near:
        reaches = [(face.centre + sign * SURROUNDINGS * face.height) * scale for face in near for sign in (-1, 1)]
        # On YuNet's own grid, so that it finds the boxes that it would in the whole picture.
        corner = np.maximum(0, np.min(reaches, 0) // GRID * GRID).astype(int)
        right, bottom = (np.ceil(np.max(reaches, 0) / GRID) * GRID).astype(int)
        small = np.ascontiguousarray(small[corner[1] : bottom, corner[0] : right])
    if min(small.shape[:2]) < GRID:
        return []
    rows = np.asarray(detections(small, weights), np.float32)
    for row in rows:
        row[:2] += corner
        row[4:14] += np.tile(corner, 5)
    return [Face(row[:4] / scale, row[4:14].reshape(5, 2) / scale, float(row[14])) for row in rows]


def crop(picture: Picture, face: Face, size: int) -> NDArray[np.uint8]:
    """Level the eyes, and frame the face as FER2013 does: its height fills the crop, and a narrow one is widened."""
    across, down = face.landmarks[1] - face.landmarks[0]
    # In profile the eyes nearly coincide, and their line says nothing of tilt.
    tilt = float(np.degrees(np.arctan2(down, across))) if across > 0.15 * face.height else 0.0
    shrink = max(1, int(np.ceil(face.height / size)))  # warping alone would alias a large face
    side = size * shrink
    centre = (face.centre + face.landmarks.mean(0)) / 2 - [0, 0.04 * face.height]
    warp: np.ndarray = cv2.getRotationMatrix2D((float(centre[0]), float(centre[1])), tilt, side / face.height)
    warp[:, 2] -= centre
    warp[0] *= np.clip(USUAL_WIDTH * face.height / max(1, face.box[2]), 1, MOST_WIDENING)
    warp[:, 2] += side / 2
    upright = cv2.warpAffine(picture, warp, (side, side), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(upright, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
