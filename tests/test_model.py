from dataclasses import replace

import numpy as np
import pytest
import torch
from reference import PlainGraph, edges_by_loops, graph_by_loops, plain_network, plain_scores
from sklearn import metrics as sklearn_metrics

from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.checkpoint import Card
from erc_pipeline.model.graph import GraphFusion, edges
from erc_pipeline.model.metrics import calibration_error, summary
from erc_pipeline.model.mtg_erc import MtgErc, SoftmaxGate, collate
from erc_pipeline.model.prediction import MOST_ADDED, probabilities, scores, tempered
from erc_pipeline.model.settings import MODALITIES, ModelSettings
from erc_pipeline.model.training import calibration
from erc_pipeline.model.transformers import TransformerFusion, TransformerLayer, positions
from erc_pipeline.reduction import fit_reduction

DIMS = {"text": 6, "audio": 5, "visual": 4}
SMALL = ModelSettings(hidden=8)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def conversation(length, seed=0):
    rng = np.random.default_rng(seed)
    present = rng.random((length, 3)) < 0.7
    present[0] = True
    features = {name: rng.standard_normal((length, size), np.float32) for name, size in DIMS.items()}
    return Conversation(features, present, list(rng.choice(["A", "B", "C"], length)), np.zeros(length, np.int64))


@pytest.fixture
def dims():
    return DIMS


@pytest.fixture(params=[{}, {"shortcuts": True, "previous_turn_relation": True}], ids=["paper", "extended"])
def network(request, dims):
    made = MtgErc(dims, 3, SMALL.model_copy(update=request.param)).eval().requires_grad_(False)
    for weight in made.shortcuts.parameters():
        weight.normal_()
    return made


def listed(index, relations):
    return sorted(zip(*index.tolist(), relations.tolist(), strict=True))


def edge_list(present, settings):
    """(source, target, relation), with only the nodes that are present numbered."""
    hears, relations = edges(present, MODALITIES, settings)
    number = present.flatten().cumsum(0).view(len(present), -1) - 1
    dialogue, target, way, source = hears.nonzero().T
    return listed(torch.stack([number[dialogue, source], number[dialogue, target]]), relations[target % 3, way])


def test_edges_of_two_utterances_are_exactly_these():
    present = torch.tensor([[[True, True, False], [True, False, False]]])  # nodes: text 0, audio 0, text 1
    within = [(0, 0, 0), (0, 1, 1), (1, 0, 3), (1, 1, 4), (2, 2, 0)]
    past_into_later, future_into_earlier = (0, 2, 9), (2, 0, 12)
    assert edge_list(present, SMALL) == sorted([*within, past_into_later, future_into_earlier])


def test_an_utterance_hears_nine_past_and_five_future_ones():
    present = torch.tensor([True, False, False]).expand(1, 30, 3)
    into = [(source, relation) for source, target, relation in edge_list(present, SMALL) if target == 15]
    assert into == [*((j, 9) for j in range(6, 15)), (15, 0), *((j, 12) for j in range(16, 21))]


@pytest.mark.parametrize(
    "change", [{}, {"intra_relations": False}, {"inter_relations": False}, {"previous_turn_relation": True}]
)
def test_graph_matches_plain_loops(change):
    settings = SMALL.model_copy(update=change)
    present, x = torch.rand(2, 14, 3) < 0.7, torch.randn(2, 14, 3, 8)
    assert edge_list(present, settings) == listed(*edges_by_loops(present, settings))
    module = GraphFusion(settings)
    torch.testing.assert_close(module(x, present, MODALITIES)[present], graph_by_loops(module, x, present))


@pytest.mark.parametrize("names", [MODALITIES, ["text", "visual"], ["audio"]])
@pytest.mark.parametrize("change", [{"previous_turn_relation": True}, {"intra_relations": False, "past": 0}])
def test_graph_matches_pyg(names, change):
    settings = SMALL.model_copy(update=change)
    present, x = torch.rand(2, 14, len(names)) < 0.7, torch.randn(2, 14, len(names), 8)
    module, plain = GraphFusion(settings), PlainGraph(settings)
    plain.load_state_dict(module.state_dict())
    torch.testing.assert_close(module(x, present, names)[present], plain(x, present, names)[present])


def test_transformer_layer_matches_a_plain_loop():
    layer, target, source = TransformerLayer(8, 0.0), torch.randn(1, 4, 8), torch.randn(1, 4, 8)
    keys, values = layer.key_value(source[0, [0, 2, 3]]).chunk(2, -1)
    fast = layer(target, source, torch.tensor([[True, False, True, True]]))[0]
    for i, query in enumerate(layer.query(target[0])):
        heads = [(keys[:, h] @ query[h] / 2).softmax(0) @ values[:, h] for h in (slice(0, 4), slice(4, 8))]
        x = layer.attention_norm(target[0, i] + layer.output(torch.cat(heads)))
        torch.testing.assert_close(fast[i], layer.forward_norm(x + layer.feed_forward(x)))


def test_nine_gated_transformers_are_joined_as_in_equation_9():
    module = TransformerFusion(MODALITIES, SMALL).eval()
    x, everywhere = {name: torch.randn(1, 5, 8) for name in MODALITIES}, torch.ones(1, 5, dtype=torch.bool)
    placed = {name: value + positions(5, 8, value.device) for name, value in x.items()}
    assert len(module.layers) == len(module.gates) == 9
    for target, fast in module(x, dict.fromkeys(MODALITIES, everywhere)).items():
        names = {f"{source}_to_{target}": source for source in MODALITIES}
        heard = {name: module.layers[name](placed[target], placed[s], everywhere) for name, s in names.items()}
        gated = torch.cat([value * torch.sigmoid(module.gates[name](value)) for name, value in heard.items()], -1)
        weight = torch.cat([module.joins[name].weight for name in names], 1)
        torch.testing.assert_close(fast, gated @ weight.T + module.joins[f"{target}_to_{target}"].bias)


def test_softmax_gate_matches_a_plain_loop():
    gate, x = SoftmaxGate(4), torch.randn(3, 3, 4)
    present = torch.tensor([[True, True, True], [True, False, True], [False, True, False]])
    for row, mask, fast in zip(x, present, gate(x, present), strict=True):
        weights = torch.exp(row[mask] @ gate.score.weight.T)
        torch.testing.assert_close(fast, (weights / weights.sum(0) * row[mask]).sum(0))


@pytest.mark.parametrize("modalities", [MODALITIES, ["text"], ["audio", "visual"]])
def test_scores_do_not_change_with_batch_or_padding(network, modalities):
    short = conversation(3).only(modalities)
    torch.testing.assert_close(network(collate([short, conversation(20, 1)]))[0, :3], network(collate([short]))[0])


def test_scores_match_the_plain_model(network):
    some = [conversation(length, length) for length in (1, 7, 20)]
    for fast, plain in zip(scores(network, some), plain_scores(plain_network(network), some), strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-5)


def test_scores_do_not_change_with_speakers_names(network):
    one = conversation(9)
    renamed = replace(one, speakers=[{"A": "Z", "B": "A", "C": "B"}[name] for name in one.speakers])
    assert torch.equal(network(collate([one])), network(collate([renamed])))
    assert not torch.allclose(network(collate([one])), network(collate([replace(one, speakers=["A"] * 9)])))


def test_a_masked_modality_takes_no_part(network):
    one = conversation(12)
    poisoned = {name: np.where(one.present[:, [i]], one.features[name], np.nan) for i, name in enumerate(MODALITIES)}
    assert torch.equal(network(collate([one])), network(collate([replace(one, features=poisoned)])))
    zeros = replace(one, features={n: np.nan_to_num(x) for n, x in poisoned.items()}, present=np.ones((12, 3), bool))
    assert not torch.allclose(network(collate([one])), network(collate([zeros])))


@pytest.mark.parametrize("dims", [DIMS | {"audio": 4}])
def test_voice_and_face_move_the_words_scores_as_far_as_they_are_trusted(network):
    one = replace(conversation(5), present=np.array([[1, 1, 0], [1, 1, 1], [0, 1, 0], [1, 0, 1], [1, 1, 1]], bool))
    voice, face = one.features["audio"][:, :4], one.features["visual"]
    one.features["audio"], voice[:, -1], face[:, -1] = voice, [0.2, 1, 0.2, np.nan, 0.2], [np.nan, 0.1, np.nan, 1, 1]
    [found] = tempered(network, Card.model_construct(trust_floors={"audio": 0.2, "visual": 0.1}), [one])
    whole, words = scores(network, [one, one.only(["text"])])
    faint = words + voice[:, :-1]
    np.testing.assert_allclose(found, [faint[0], *whole[1:4], faint[4] + MOST_ADDED * face[4, :-1]], atol=1e-5)
    assert not np.allclose(whole[0], found[0])


def test_a_composed_models_class_offsets_shift_only_utterances_with_words(network):
    one = replace(conversation(2), present=np.array([[1, 0, 0], [0, 1, 0]], bool))

    def answers(offset, trust_floors):
        offsets = [offset] + [0.0] * (network.output.out_features - 1)
        return probabilities(network, Card.model_construct(offsets=offsets, trust_floors=trust_floors), [one])[0][:, 0]

    assert (answers(2.0, {}) > answers(0.0, {})).tolist() == [True, True]
    assert (answers(2.0, {"visual": 0.1}) > answers(0.0, {"visual": 0.1})).tolist() == [True, False]


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, answers = rng.integers(4, size=300), rng.dirichlet([1, 1, 1, 1, 1e-6], 300)
    predicted = answers.argmax(1)
    found = summary(answers, truth, np.arange(300) // 10, "abcde")
    assert found["accuracy"] == pytest.approx(sklearn_metrics.accuracy_score(truth, predicted))
    assert found["weighted_f1"] == pytest.approx(sklearn_metrics.f1_score(truth, predicted, average="weighted"))
    assert found["macro_f1"] == pytest.approx(sklearn_metrics.f1_score(truth, predicted, average="macro"))
    assert found["kappa"] == pytest.approx(sklearn_metrics.cohen_kappa_score(truth, predicted))
    assert found["confusion"] == sklearn_metrics.confusion_matrix(truth, predicted, labels=range(5)).tolist()
    assert found["intervals"]["accuracy"][0] < found["accuracy"] < found["intervals"]["accuracy"][1]
    assert calibration_error(np.array([[0.9, 0.1]] * 4), np.array([0, 0, 1, 1])) == pytest.approx(0.4)


def test_calibration_finds_the_temperature_of_overconfident_scores():
    rng = np.random.default_rng(0)
    honest = rng.standard_normal((4000, 3))
    truth = (honest + rng.gumbel(size=honest.shape)).argmax(1)
    assert calibration(2.5 * honest, truth, np.bincount(truth))[0] == pytest.approx(2.5, rel=0.1)


def test_class_offsets_raise_the_weighted_f1_of_other_rows_when_classes_are_uneven():
    rng = np.random.default_rng(0)
    logits = 0.7 * rng.standard_normal((40_000, 4)) + np.log([0.6, 0.2, 0.1, 0.1])
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    temperature, offsets = calibration(logits[:1000], truth[:1000], np.bincount(truth))
    plain, shifted = (
        sklearn_metrics.f1_score(truth[1000:], (logits[1000:] / temperature + shift).argmax(1), average="weighted")
        for shift in (0, offsets)
    )
    assert shifted > plain + 0.005


def test_a_reduction_has_the_size_asked_for_even_from_few_rows():
    vectors = np.random.default_rng(0).standard_normal((5, 40), np.float32)
    vectors[:, 0] = 3
    reduced = fit_reduction(vectors, 10)(vectors)
    assert reduced.shape == (5, 10)
    assert np.linalg.matrix_rank(reduced, 1e-3) == 4
