"""What a researcher builds on: the network, PyG data, settings, subclasses and the record of training."""

import numpy as np
import pytest
import torch
from conftest import SAMPLE, cli, table, write
from corpora import corpus
from PIL import Image
from torch import nn
from torch_geometric.loader import DataLoader

from erc_pipeline import ErcError
from erc_pipeline.config.presets import load_preset
from erc_pipeline.model import ModelSettings, MtgErc
from erc_pipeline.model.fitting.training import summed_loss

DEEP = {"hidden": 12, "graph_heads": 1, "transformer_layers": 2, "transformer_heads": 3, "graph_layers": 2}
PRESET = {"based_on": "light", "model": DEEP, "training": {"least_steps": 4}}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("research") / "m.csv")


@pytest.fixture
def train(pipeline, manifest, tmp_path):
    yield lambda **options: pipeline.train(manifest, **{"preset": PRESET, "epochs": 2} | options, output=tmp_path / "m")
    pipeline._trained = None


def assert_predicts_as_label_does(pipeline, model, given):
    network, dataset = MtgErc.load(model), pipeline.dataset(given, model=model)
    found = np.concatenate([network.predict(batch).probabilities[batch.core] for batch in DataLoader(dataset, 3)])
    expected = [list(row.probabilities.values()) for row in pipeline.label(given, model=model).utterances]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    return dataset


def test_the_default_network_predicts_as_label_does(pipeline):
    assert assert_predicts_as_label_does(pipeline, "default", SAMPLE)[0].present.all()


def test_a_deeper_network_is_saved_and_predicts_as_label_does_over_windows(pipeline, train):
    folder = train().folder
    layer = MtgErc.load(folder).fusion.transformers.layers["text_to_text"]
    assert (len(layer.further), layer.further[0].attention.num_heads) == (1, 3)
    rows = [{"speaker": [None, *range(11)][n % 12], "text": ("Go away.", "I love it.")[n % 2]} for n in range(30)]
    assert len(assert_predicts_as_label_does(pipeline, folder, rows)) > 3


def test_a_loop_over_the_dataset_trains_every_layer(pipeline, manifest):
    dataset = pipeline.dataset(manifest, preset="light")
    assert (dataset.labels, dataset.dims, len(dataset.split("test"))) == (["Cold", "Flat", "Warm"], {"text": 768}, 6)
    torch.manual_seed(0)
    network = MtgErc(dataset.dims, dataset.num_classes, ModelSettings(**DEEP, dropout=0))
    optimizer = torch.optim.AdamW(network.parameters(), 1e-2)
    for batch in 5 * list(DataLoader(dataset.split("train"), 8)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(batch), batch.y, ignore_index=-1).backward()
        optimizer.step()
    assert all(x.grad is not None for name, x in network.named_parameters() if "further" in name)
    [test] = DataLoader(dataset.split("test"), 6)
    assert (network(test).argmax(1) == test.y)[test.y >= 0].float().mean() > 0.9
    torch.testing.assert_close(network(test)[: dataset[0].num_nodes], network(dataset[0]), atol=1e-4, rtol=0)
    source, target = test.edge_index
    assert torch.equal(test.edge_type, (source > target).long())
    assert (source - target).max() == 5
    with pytest.raises(ValueError, match="reads vectors of"):
        MtgErc({"text": 5}, 3)(test)


@pytest.mark.parametrize("chosen", ["balanced", {"WARM": 50}])
def test_class_weights_reach_the_loss(train, monkeypatch, chosen):
    seen = []

    def watched(network, conversations, noise, weights):
        network.eval()
        each = [summed_loss(network, conversations, 0, np.eye(3)[label]).item() for label in range(3)]
        seen.append(weights)
        loss = summed_loss(network, conversations, 0, weights)
        assert loss.item() == pytest.approx(weights @ each, rel=1e-4)
        return loss

    monkeypatch.setattr("erc_pipeline.model.fitting.training.summed_loss", watched)
    folder = train(preset=PRESET | {"training": {"class_weights": chosen, "least_steps": 0}}, epochs=1).folder
    rows = [line.split("|") for line in (folder / "README.md").read_text().splitlines()]
    counts = np.array([int(row[2]) for row in rows if row[1:2] in ([" Cold "], [" Flat "], [" Warm "])])
    np.testing.assert_allclose(seen[0], counts.mean() / counts if chosen == "balanced" else [1, 1, 50])


def test_settings_that_cannot_work_are_named(train):
    with pytest.raises(ErcError, match=r"model: hidden \(100\) must be a multiple of transformer_heads"):
        load_preset({"based_on": "light", "model": {"transformer_heads": 3}})
    with pytest.raises(ErcError, match="'Hot', which is none of the labels: Cold, Flat, Warm"):
        train(preset=PRESET | {"training": {"class_weights": {"Hot": 2}}})
    with pytest.raises(ErcError, match="the class itself"):
        train(network=MtgErc({"text": 2}, 2))


def always(label):
    class Stubborn(MtgErc):
        answer = label

        def __init__(self, dims, classes, settings):
            super().__init__(dims, classes, settings)
            self.output = nn.Sequential(nn.Linear(settings.hidden, 4), nn.Linear(4, classes))
            self.register_buffer("steps", torch.zeros(1))

        def forward(self, present, speakers, **vectors):
            self.steps += self.training
            return super().forward(present, speakers, **vectors) + 100 * torch.eye(self.classes)[self.answer]

    return Stubborn


def test_a_subclass_is_trained_saved_used_and_ablated(pipeline, manifest, train):
    kinds = [always(label) for label in range(3)]
    folder = train(network=kinds[1], epochs=1).folder
    assert type(MtgErc.load(folder)) is kinds[1]
    assert MtgErc.load(folder).steps > 0
    assert {row.emotion for row in pipeline.label(manifest).utterances} == {"Flat"}
    kinds[1].answer = 2
    assert {row.emotion for row in pipeline.label(manifest).utterances} == {"Warm"}
    truth = [row["emotion"].lower() for row in table(manifest) if row["split"] == "test" and row["emotion"]]
    [row] = pipeline.ablate(manifest, preset=PRESET, network=kinds[0], seeds=1, epochs=1, variants="full").rows
    assert row["accuracy"]["mean"] == pytest.approx(truth.count("cold") / len(truth))
    assert "network is Stubborn" in cli("label", manifest, "--model", folder).stderr
    kinds[0].__init__ = MtgErc.__init__  # the last to be passed under that name
    with pytest.raises(ErcError, match="do not fit Stubborn"):
        MtgErc.load(folder)


def test_each_epoch_is_reported_and_written_and_an_edited_card_is_kept(train, manifest):
    heard = []
    result = train(on_epoch=heard.append, folds=2)
    assert [(x.get("fold"), x["epoch"]) for x in heard] == [(fold, n) for fold in (1, 2, None) for n in (1, 2)]
    assert [{name: float(x) for name, x in row.items()} for row in table(result.folder / "history.csv")] == heard[-2:]
    assert 0 < result.history[1]["train_loss"] < result.history[0]["train_loss"] < 2
    assert Image.open(result.folder / "history.png").width > 500
    card = (result.folder / "README.md").read_text()
    assert f"Weighted F1 is {100 * result.dev['weighted_f1']:.1f}" in card
    assert str(manifest.parent) not in card
    write(result.folder / "README.md", "Mine.")
    assert "README.md" in train(epochs=1).notes[-1]
    assert (result.folder / "README.md").read_text() == "Mine."
