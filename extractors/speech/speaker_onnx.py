"""The published speaker models of WeSpeaker and 3D-Speaker: Kaldi filterbanks in, an embedding out."""

import math
from pathlib import Path

import kaldi_native_fbank as kaldi
import numpy as np
import onnxruntime

from erc_pipeline.core.errors import ErcError
from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.speech.diarization import normalised

BANDS = 80
PIECE = 160  # frames
FEWEST_FRAMES = 50  # the networks pool over time, and give NaN for a few frames


class OnnxSpeakerModel:
    def __init__(self, file: Path, cores: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores, 4
        try:
            self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            [self.input] = self.session.get_inputs()
            shapes = {self.embed(np.eye(frames, BANDS, dtype=np.float32)).shape for frames in (FEWEST_FRAMES, PIECE)}
            [(_,)] = shapes
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ErcError(
                f"{file}: not an ONNX speaker model that takes (batch, frames, {BANDS}) filterbanks and gives one "
                f"embedding ({str(error).splitlines()[0]})."
            ) from error

    def filterbanks(self, samples: Samples) -> np.ndarray:
        """(frames, bands). WeSpeaker names its input `feats`, and has a Hamming window and 16-bit amplitudes."""
        options, wespeaker = kaldi.FbankOptions(), self.input.name == "feats"
        options.mel_opts.num_bins, options.frame_opts.dither = BANDS, 0
        options.frame_opts.window_type = "hamming" if wespeaker else "povey"
        bank = kaldi.OnlineFbank(options)
        bank.accept_waveform(RATE, samples * 2**15 if wespeaker else samples)
        bank.input_finished()
        return np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])

    def embed(self, frames: np.ndarray) -> np.ndarray:
        frames = np.resize(frames - frames.mean(0), (max(len(frames), FEWEST_FRAMES), BANDS))
        return np.asarray(self.session.run(None, {self.input.name: frames[None]})[0][0])

    def along(self, samples: Samples) -> np.ndarray:
        """An embedding of length one for each half-overlapping piece, evenly spread."""
        frames = self.filterbanks(samples)
        spare = max(0, len(frames) - PIECE)
        starts = np.linspace(0, spare, 1 + math.ceil(2 * spare / PIECE)).astype(int)
        return normalised(np.stack([self.embed(frames[start : start + PIECE]) for start in starts]))
