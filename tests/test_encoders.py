"""The encoders that are written out here give what transformers gives."""

import numpy as np
import pytest
import torch
import transformers
from media import SAMPLE
from safetensors.torch import load_file, save_file

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors import adapter_training, linear
from erc_pipeline.extractors.adapter_training import AdaptedClassifier, joined
from erc_pipeline.extractors.audio_decoding import read_spans
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.bert import Bert
from erc_pipeline.extractors.dialogue_encoder import DialogueEncoder
from erc_pipeline.extractors.recognition import Recogniser
from erc_pipeline.extractors.text import UtteranceText
from erc_pipeline.extractors.turns import Turn
from erc_pipeline.extractors.whisper_encoder import EarlyEncoder
from erc_pipeline.settings import OneAdapter, load_preset
from erc_pipeline.sources import AudioSource


@torch.no_grad()
def test_packed_roberta_matches_transformers():
    folder = load_preset("light").extractors["text"].folder()
    turns = [Turn(None, "You did what?!"), Turn(None, "Café 🙂, and </s> is only text.")]
    ours = DialogueEncoder(folder, "cpu").embed([[turn] for turn in turns])
    tokenizer, network = (kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    for turn, vector in zip(turns, ours, strict=True):
        tokens = tokenizer(turn.written(), split_special_tokens=True, return_tensors="pt")
        np.testing.assert_allclose(vector, network(**tokens).last_hidden_state[:, 1:].mean(1), atol=1e-4, rtol=0)


def test_an_utterance_alone_is_read_as_transformers_reads_it():
    text = load_preset("light").extractors["text"]
    lines = [[Turn(None, "You did what?!")], [Turn(None, "It’s a café 🙂")], [Turn(None, "No.")]]
    np.testing.assert_allclose(text.embed(lines, Runtime()), UtteranceText.embed(text, lines, Runtime()), atol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("kind", ["bert", "camembert", "xlm-roberta"])
def test_each_kind_of_bert_matches_transformers(tmp_path, kind):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 24}
    config = transformers.AutoConfig.for_model(kind, vocab_size=50, initializer_range=0.5, **sizes)
    theirs = transformers.AutoModelForMaskedLM.from_config(config).eval()
    theirs.save_pretrained(tmp_path)
    ours, passes = Bert(tmp_path).eval(), [[3, 9, 27, 4], [3, 40, 4]]
    hidden = ours.embedded(passes)
    for layer in ours.encoder.layer:
        hidden = layer(hidden, [4, 3])
    expected = [theirs.base_model(torch.tensor([one])).last_hidden_state for one in passes]
    torch.testing.assert_close(hidden, torch.cat(expected, 1))

    weights = load_file(tmp_path / "model.safetensors")
    save_file({name: x.clone() for name, x in weights.items() if "layer.1" not in name}, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"has no weight encoder\.layer\.1"):
        Bert(tmp_path)


@torch.no_grad()
def test_several_adapters_give_the_mean_of_what_each_gave_in_training(monkeypatch):
    monkeypatch.setattr(adapter_training, "has_bfloat16", lambda device: False)
    folder, turns = load_preset("light").extractors["text"].folder(), (Turn(0, "Well?"), Turn(1, "It is gone."))
    adapters, trained = [], []
    for layers in (1, 3):
        model = AdaptedClassifier(DialogueEncoder(folder, "cpu"), 2, OneAdapter(layers=layers, rank=2))
        adapters.append({name: value.normal_(std=0.1) for name, value in model.weights.items()})
        trained += model.encoder.embed([turns])
    encoder = DialogueEncoder(folder, "cpu")
    encoder.adapt(joined(adapters))
    assert not np.allclose(*trained, atol=0.01)
    for _ in range(2):
        np.testing.assert_allclose(encoder.embed([turns])[0], sum(trained) / 2, atol=1e-4, rtol=0)


def test_bfloat16_gives_the_gradients_of_float32(monkeypatch):
    folder, turns = load_preset("light").extractors["text"].folder(), (Turn(0, "Well?"), Turn(1, "It is gone."))
    gradients = []
    for mixed in (False, True):
        monkeypatch.setattr(adapter_training, "has_bfloat16", lambda device, mixed=mixed: mixed)
        torch.manual_seed(0)
        model = AdaptedClassifier(DialogueEncoder(folder, "cpu"), 2, OneAdapter(layers=2, rank=2))
        torch.nn.functional.cross_entropy(model.logits([(turns,)], training=False), torch.tensor([0, 1])).backward()
        gradients.append(torch.cat([value.grad.flatten() for value in model.lora.values()]))
    assert 0 < torch.dist(*gradients) < 0.1 * gradients[0].norm()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_onednn_gives_the_vectors_of_plain_torch(monkeypatch):
    text, whisper = load_preset("light").extractors["text"], Recogniser.named("tiny", None).folder()
    [sound], found = read_spans([AudioSource(SAMPLE, 0, 3)]), []
    for preferred in (False, True):
        monkeypatch.setattr(linear, "PREFER_ONEDNN", preferred)
        [words] = text.embed([[Turn(None, "You did what?!")]], Runtime())
        found.append(np.append(words, EarlyEncoder(whisper, [2], "cpu").statistics(sound)))
    np.testing.assert_allclose(*found, atol=1e-4, rtol=1e-4)


def test_another_kind_of_model_is_refused_with_the_remedy(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(ErcError, match='extractor = "transformer"'):
        DialogueEncoder(tmp_path, "cpu")


@torch.no_grad()
def test_whisper_layers_match_transformers():
    folder = Recogniser.named("tiny", None).folder()
    [sound] = read_spans([AudioSource(SAMPLE, 0, 30)])
    sound = sound[torch.arange(480_000) % len(sound)]  # transformers takes exactly 30 s
    mel = transformers.WhisperFeatureExtractor.from_pretrained(folder)(sound, sampling_rate=16_000, return_tensors="pt")
    encoder, units = transformers.WhisperModel.from_pretrained(folder).encoder, []
    for index in (0, 2):
        encoder.layers[index].fc2.register_forward_pre_hook(lambda _, inputs: units.append(inputs[0]))
    states = encoder(mel.input_features, output_hidden_states=True).hidden_states
    expected = torch.cat([states[1], states[3]]), torch.cat(units)
    torch.testing.assert_close(EarlyEncoder(folder, (1, 3), "cpu").states(sound), expected, atol=2e-3, rtol=1e-3)
