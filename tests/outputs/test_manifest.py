"""A manifest says all that it takes to read the same media again."""

import numpy as np
from conftest import SAMPLE, assert_same_labels
from corpora import iemocap  # noqa: F401
from media import sound, tone, write_media

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.audio import read_spans


def test_the_chosen_audio_track_is_read_again_and_is_the_one_that_the_page_plays(pipeline, tmp_path):
    file = write_media(tmp_path / "talk.mkv", tone(len(sound()) / RATE), sound())
    result = pipeline.label(file, transcript=SAMPLE.with_suffix(".srt"), audio_track=2)
    result.save(tmp_path / "talk.csv")
    assert_same_labels(pipeline.label(tmp_path / "talk.csv"), result)
    result.save(tmp_path / "talk.html", playable=True)
    [played] = read_spans([AudioSource(next(tmp_path.glob("*.playable.mp4")), 0, 5)])
    assert np.corrcoef(played, sound()[: len(played)])[0, 1] > 0.9


def test_iemocap_keeps_its_sound_files_and_each_speakers_half_of_the_picture(pipeline, iemocap, tmp_path):
    result = pipeline.label(iemocap)
    result.save(tmp_path / "all.csv")
    assert_same_labels(pipeline.label(tmp_path / "all.csv"), result)
