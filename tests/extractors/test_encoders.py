"""Each encoder, as it is run, gives what its library gives."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from media import SAMPLE, sound
from safetensors.torch import load_file, save_file

from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.audio.extractors import WhisperLayers
from erc_pipeline.extractors.base import Turn
from erc_pipeline.extractors.hub import model_folder
from erc_pipeline.extractors.speech.recognition import Recogniser
from erc_pipeline.extractors.text import adapter_training
from erc_pipeline.extractors.text.adapter_training import AdaptedClassifier
from erc_pipeline.extractors.text.examples import Example
from erc_pipeline.extractors.text.extractors import DialogueText, SentenceText, TransformerText
from erc_pipeline.extractors.text.settings import LoraSettings
from erc_pipeline.extractors.visual.densenet import DenseNet
from erc_pipeline.extractors.visual.extractors import DenseNetFace

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TURNS = (Turn(0, "Well?"), Turn(1, "It is gone."))
EXAMPLE = Example(TURNS, (0, 1), ((0.5, np.nan), (np.nan, np.nan)))


@pytest.fixture(scope="module")
def runtime():
    return Runtime("cpu", 2)


@torch.no_grad()
def library_vectors(folder, text):
    tokenizer, network = (kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    tokens = tokenizer(text, split_special_tokens=True, return_tensors="pt", return_token_type_ids=False)
    return (network.get_encoder() if network.config.is_encoder_decoder else network)(**tokens).last_hidden_state[0]


def test_utterances_alone_are_read_as_transformers_reads_them_whatever_their_batch(runtime):
    extractor, texts = load_preset("light").extractors["text"], ["You did what?!", "Café 🙂, and </s> is text.", "No."]
    for text, vectors in zip(texts, extractor.embed([[Turn(None, text)] for text in texts], runtime), strict=True):
        np.testing.assert_allclose(vectors[0], library_vectors(extractor.folder(), text).mean(0), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("distilbert", {"dim": 16, "n_heads": 2, "n_layers": 2, "hidden_dim": 24}),
        ("t5", {"d_model": 16, "num_heads": 2, "num_layers": 2, "d_ff": 24, "d_kv": 8}),
    ],
)
def test_the_dialogue_extractor_reads_and_adapts_any_encoder(runtime, tmp_path, kind, sizes):
    torch.manual_seed(0)
    folder = tmp_path / kind
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(model_folder(SMALL)).save_pretrained(folder)
    [vectors] = DialogueText(model=str(folder)).pinned().embed([TURNS[:1]], runtime)
    np.testing.assert_allclose(vectors[0], library_vectors(folder, "A: Well?")[1:].mean(0), atol=1e-4)
    model = AdaptedClassifier(DialogueText(model=str(folder)), "cpu", 3, LoraSettings(layers=1, rank=2))
    assert model.outputs([EXAMPLE], training=False)[0].shape == (2, 3)
    assert model.lora and all(".1." in name for name in model.lora)


def test_a_model_that_lacks_weights_or_a_tokenizer_is_refused(runtime, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(model_folder(SMALL) / name, tmp_path)
    for kind in (TransformerText, SentenceText):
        with pytest.raises(ErcError, match="no tokenizer files"):
            kind(model=str(tmp_path)).pinned().embed([TURNS[:1]], runtime)
    shutil.copy(model_folder(SMALL) / "tokenizer.json", tmp_path)
    weights = {
        name: x.clone() for name, x in load_file(tmp_path / "model.safetensors").items() if "layer.1" not in name
    }
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ErcError, match=r"has no weight encoder\.layer\.1"):
        TransformerText(model=str(tmp_path)).pinned().embed([TURNS[:1]], runtime)


@torch.no_grad()
def test_merged_adapters_give_the_mean_of_what_each_gave_in_training(runtime, monkeypatch, tmp_path):
    monkeypatch.setattr(adapter_training, "has_bfloat16", lambda device: False)
    torch.manual_seed(0)
    adapters, trained = [], []
    for layers in (1, 3):
        model = AdaptedClassifier(DialogueText(model=SMALL), "cpu", 384, LoraSettings(layers=layers, rank=2))
        adapters.append({name: value.normal_(std=0.1) for name, value in model.weights.items()})
        model.head = torch.nn.Identity()
        trained.append(model.outputs([EXAMPLE], training=False)[0].numpy())
    save_file(adapter_training.joined(adapters), tmp_path / "adapter.safetensors")
    extractor = DialogueText(model=SMALL, adapter=tmp_path / "adapter.safetensors").pinned()
    assert not np.allclose(*trained, atol=0.01)
    np.testing.assert_allclose(extractor.embed([TURNS], runtime)[0], sum(trained) / 2, atol=1e-4, rtol=0)


def test_bfloat16_gives_the_gradients_of_float32(monkeypatch):
    gradients = []
    for mixed in (False, True):
        monkeypatch.setattr(adapter_training, "has_bfloat16", lambda device, mixed=mixed: mixed)
        torch.manual_seed(0)
        model = AdaptedClassifier(DialogueText(model=SMALL), "cpu", 2, LoraSettings(layers=2, rank=2))
        torch.nn.init.normal_(model.head.weight, std=0.05)
        model.loss([EXAMPLE]).backward()
        gradients.append(torch.cat([value.grad.flatten() for value in model.lora.values()]))
    assert 0 < torch.dist(*gradients) < 0.1 * gradients[0].norm()


@torch.no_grad()
def test_whisper_layers_match_transformers(runtime):
    tiny = Recogniser.named("tiny", None)
    samples = np.resize(sound(), 480_000)  # transformers takes exactly 30 s
    mel = transformers.WhisperFeatureExtractor.from_pretrained(tiny.folder())(
        samples, sampling_rate=16_000, return_tensors="pt"
    )
    encoder, units = transformers.WhisperModel.from_pretrained(tiny.folder()).encoder, []
    for index in (0, 2):
        encoder.layers[index].fc2.register_forward_pre_hook(lambda _, inputs: units.append(inputs[0]))
    states = encoder(mel.input_features, output_hidden_states=True).hidden_states
    expected = torch.cat([torch.cat([states[1], states[3]]), torch.cat(units)], -1)
    log_mel, network, _ = WhisperLayers(model=tiny.model, revision=tiny.revision, layers=(1, 3)).load(runtime)
    np.testing.assert_allclose(network(log_mel=log_mel(samples, padding=0)), expected, atol=5e-3, rtol=1e-3)


def test_densenet_gives_the_features_that_timm_gives():
    """The expected numbers are from timm's densenet121.ra_in1k, on this picture."""
    rgb = (torch.arange(3 * 128 * 128).view(1, 3, 128, 128) * 7 % 251).byte()
    [features] = DenseNet(DenseNetFace().folder() / "model.safetensors", "cpu")(rgb)
    assert features.view(8, 128).mean(1).tolist() == pytest.approx(
        [0.28062, 0.31567, 0.27928, 0.27869, 0.17179, 0.13719, 0.41552, 0.35427], abs=1e-4
    )
    assert features.topk(4).indices.tolist() == [426, 899, 236, 262]


def test_densenet_refuses_another_models_weights(fresh, tmp_path):
    (preset := tmp_path / "p.toml").write_text(f'[visual]\nextractor = "densenet"\nmodel = "{SMALL}"')
    with pytest.raises(ErcError, match="not the weights of DenseNet-121"):
        fresh.extract(SAMPLE, preset=preset)
