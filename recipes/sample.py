"""Make sample_media/: a synthetic dialogue of two Piper voices and two drawn faces, with its true transcript.

python recipes/sample.py
"""

import av
import cv2
import numpy as np
from corpora import ROOT
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from pysubs2 import SSAEvent, SSAFile

RATE, FRAME_RATE, PAUSE = 22_050, 15, 0.5
WIDTH, HEIGHT, OVERSAMPLING = 640, 360, 2
# Both voices were trained on public-domain recordings.
VOICES = {"A": "en/en_US/ljspeech/medium/en_US-ljspeech-medium", "B": "en/en_US/john/medium/en_US-john-medium"}
LOOKS = {"A": ((150, 180, 225), (40, 50, 90), (140, 90, 40)), "B": ((110, 145, 195), (35, 35, 40), (70, 120, 60))}
# Speaker, words, smile, and the lift of the brows.
LINES = [
    ("A", "The letter from the university came this morning.", 0, 0),
    ("B", "What? Already? I can't believe it!", 0, 8),
    ("A", "I got in! This is the best day of my life!", 9, 3),
    ("B", "That's wonderful! I am so happy for you!", 9, 3),
    ("A", "But I have to move away, and I will miss you so much.", -6, 2),
    ("B", "The train takes about two hours.", 0, 0),
]


def draw_person(picture: np.ndarray, x: int, name: str, smile: int, lift: int, opening: float) -> None:
    skin, hair, shirt = LOOKS[name]

    def oval(across, down, width, height, colour, arc=(0, 360), thickness=-1) -> None:
        centre, axes = (OVERSAMPLING * np.array(pair) for pair in ((x + across, 165 + down), (width, height)))
        cv2.ellipse(picture, centre.astype(int), axes.astype(int), 0, *arc, colour, thickness, cv2.LINE_AA)

    def shade(share: float) -> tuple[float, ...]:
        return tuple(share * channel for channel in skin)

    oval(0, 205, 125, 95, shirt)
    oval(0, 20 if name == "A" else -22, 82 if name == "A" else 71, 125 if name == "A" else 78, hair)
    oval(0, 92, 27, 36, shade(0.82))
    for step in range(12):
        oval(0, 0, 66 - 2 * step, 88 - 2 * step, shade(0.88 + 0.01 * step))
    oval(0, -58, 60, 36, hair, (180, 360))
    for side in (-27, 27):
        oval(side, -14, 18, 11, shade(0.85))
        oval(side, -13, 13, 6 + lift / 4, (240, 240, 240))
        oval(side, -13, 6, 6, (50, 45, 40))
        oval(side, -13, 13, 6 + lift / 4, hair, (180, 360), 3)
        oval(side, -27 - lift, 18, 6, hair, (195, 345), 8)
    oval(0, 18, 12, 8, shade(0.82))
    oval(0, 8, 6, 14, shade(1.02))
    for side in (-7, 7):
        oval(side, 22, 3, 2, shade(0.5))
    across = np.linspace(-1, 1, 21)
    for half_width, thickness, colour in ((25, 6, (95, 95, 175)), (21, 1, (35, 30, 70))):
        middle, bulge = 49 - smile * (across**2 - 0.5), (thickness + 11 * opening) * np.sqrt(1 - across**2)
        edges = [np.c_[x + half_width * across, 165 + middle + sign * bulge] for sign in (-0.6, 1)]
        cv2.fillPoly(picture, [(OVERSAMPLING * np.r_[edges[0], edges[1][::-1]]).astype(np.int32)], colour, cv2.LINE_AA)


def picture_of(line: tuple[str, str, int, int], opening: float) -> np.ndarray:
    picture = np.full((HEIGHT * OVERSAMPLING, WIDTH * OVERSAMPLING, 3), (222, 214, 204), np.uint8)
    for name, x in (("A", 170), ("B", 470)):
        draw_person(picture, x, name, *((*line[2:], opening) if name == line[0] else (1, 0, 0)))
    return cv2.GaussianBlur(cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), (3, 3), 0)


def main() -> None:
    voices = {
        name: PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", path + end) for end in (".onnx", ".onnx.json")))
        for name, path in VOICES.items()
    }
    silence = np.zeros(int(PAUSE * RATE), np.float32)
    sound, transcript = silence, SSAFile()
    for speaker, words, _, _ in LINES:
        chunks = voices[speaker].synthesize(words, SynthesisConfig(noise_scale=0, noise_w_scale=0))
        speech = 0.7 * np.concatenate([chunk.audio_float_array for chunk in chunks])
        start, end = (1000 * samples // RATE for samples in (len(sound), len(sound) + len(speech)))
        transcript.append(SSAEvent(start, end, f"Speaker {speaker}: {words}"))
        sound = np.concatenate([sound, speech, silence])
    transcript.save(str(ROOT / "sample_media/dialogue.srt"))
    with av.open(str(ROOT / "sample_media/dialogue.mp4"), "w", options={"movflags": "faststart"}) as output:
        video = output.add_stream("libx264", FRAME_RATE, {"crf": "24", "g": "45"}, width=WIDTH, height=HEIGHT)
        audio = output.add_stream("aac", RATE, layout="mono", bit_rate=64_000)
        for first in range(0, len(sound), RATE // FRAME_RATE):
            samples = sound[first : first + RATE // FRAME_RATE]
            line = LINES[max(0, sum(cue.start <= 1000 * first / RATE for cue in transcript) - 1)]
            output.mux(video.encode(av.VideoFrame.from_ndarray(picture_of(line, min(1, 6 * samples.std())), "bgr24")))
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, first
            output.mux(audio.encode(frame))
        output.mux([*video.encode(None), *audio.encode(None)])


if __name__ == "__main__":
    main()
