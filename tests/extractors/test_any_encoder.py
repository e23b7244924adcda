"""Encoders of sound and images by name. Small ones of each architecture are compared with their library."""

import numpy as np
import pytest
import torch
import transformers as hf
from conftest import SAMPLE, write
from media import sound
from PIL import Image

from erc_pipeline import ErcError
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.audio.extractors import TransformerAudio
from erc_pipeline.extractors.base import RATE, SpeakingFace
from erc_pipeline.extractors.visual.extractors import TransformerFace

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
CROPS = np.random.default_rng(0).integers(256, size=(17, 224, 224, 3), dtype=np.uint8)


def saved(folder, kind, processor, **sizes):
    network = hf.AutoModel.from_config(hf.AutoConfig.for_model(kind, **sizes)).eval().requires_grad_(False)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def speech_encoder(folder, kind="wav2vec2"):
    return saved(folder, kind, hf.Wav2Vec2FeatureExtractor(), conv_dim=[8] * 7, **SIZES)


@pytest.mark.parametrize("kind", ["wav2vec2", "hubert", "wavlm"])
def test_sound_is_pooled_over_the_chosen_layers(tmp_path, kind):
    network, front_end = speech_encoder(tmp_path, kind)
    output = network(**front_end(sound(0), sampling_rate=RATE, return_tensors="pt"), output_hidden_states=True)
    layers = (output.hidden_states[1][0], output.last_hidden_state[0])
    expected = torch.cat([part for x in layers for part in (x.amax(0), x.std(0, correction=0))])
    extractor = TransformerAudio(model=str(tmp_path), layers=[1, -1], pooling=["max", "std"])
    np.testing.assert_allclose(extractor.embed(sound(0), Runtime("cpu")), expected, atol=1e-4)


def test_whispers_padding_is_left_out_and_a_long_utterance_is_read_whole(tmp_path):
    sizes = {f"{part}_{name}": 2 for part in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    network, front_end = saved(tmp_path, "whisper", hf.WhisperFeatureExtractor(), d_model=8, **sizes)
    halves = np.tile(sound(), 3)[: 40 * RATE].reshape(2, -1)
    states = network.encoder(**front_end(list(halves), sampling_rate=RATE, return_tensors="pt")).last_hidden_state
    found = TransformerAudio(model=str(tmp_path)).embed(halves.ravel(), Runtime("cpu"))
    np.testing.assert_allclose(found, states[:, :1000].mean((0, 1)), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "processor", "sizes"),
    [
        ("vit", "ViT", SIZES),
        ("dinov2", "Bit", SIZES),
        ("clip", "CLIP", {"vision_config": SIZES, "text_config": SIZES}),
        ("resnet", "ConvNext", {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1]}),
    ],
)
def test_faces_are_read_in_rgb_and_averaged(tmp_path, kind, processor, sizes):
    network, processor = saved(tmp_path, kind, getattr(hf, f"{processor}ImageProcessorPil")(), **sizes)
    inputs = processor([Image.fromarray(crop[..., ::-1]) for crop in CROPS], return_tensors="pt")
    states = getattr(network, "vision_model", network)(**inputs).last_hidden_state
    pooling, expected = ("mean", states.mean((0, 2, 3))) if kind == "resnet" else ("cls", states[:, 0].mean(0))
    found = TransformerFace(model=str(tmp_path), pooling=pooling).embed(SpeakingFace(CROPS, 1, 1, 1), Runtime("cpu"))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_preset_names_them_and_a_wrong_choice_is_explained(pipeline, tmp_path):
    speech_encoder(tmp_path / "sound")
    saved(tmp_path / "images", "vit", hf.ViTImageProcessorPil(), **SIZES)

    def export(audio, visual, more=""):
        section = '[{}]\nextractor = "transformer"\nmodel = "./{}"\n'.format
        preset = write(tmp_path / "p.toml", section("visual", visual) + section("audio", audio) + more)
        return pipeline.export({"file": SAMPLE, "start": 0, "end": 2}, preset=preset, output=tmp_path / "a.npz")

    assert export("sound", "images", "layers = [0, 2]").sizes == {"text": 0, "audio": 32, "visual": 16}
    with pytest.raises(ErcError, match="layers 0 to 2, so it has no 3"):
        export("sound", "images", "layers = 3")
    with pytest.raises(ErcError, match="encoder of sound"):
        export("images", "images")
    with pytest.raises(ErcError, match="encoder of images"):
        export("sound", "sound")
