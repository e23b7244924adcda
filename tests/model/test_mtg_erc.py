from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from reference import edges_by_loops, graph_by_loops

from erc_pipeline.config.models import load_model
from erc_pipeline.core.networks.conversion import ONNX_FILE, converted, export, in_torch
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import MODALITIES
from erc_pipeline.model.batch import Conversation, collate
from erc_pipeline.model.blueprint import blueprint
from erc_pipeline.model.checkpoint import Card
from erc_pipeline.model.format_1 import MOST_ADDED, trust_rule
from erc_pipeline.model.layers.gate import ReliabilityGate, others_mean
from erc_pipeline.model.layers.graph import GraphFusion, edges
from erc_pipeline.model.layers.transformers import TransformerFusion, TransformerLayer, with_positions
from erc_pipeline.model.mtg_erc import MtgErc, SoftmaxGate
from erc_pipeline.model.prediction import logits, probabilities
from erc_pipeline.model.settings import ModelSettings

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
    edge_index, edge_type = edges(present, MODALITIES, settings)
    return listed((present.flatten().cumsum(0) - 1)[edge_index], edge_type)


def run(network, *conversations):
    return torch.tensor(in_torch(network)(**collate(conversations, conversations[0].features)))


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
    assert edge_list(present, settings) == [edge for edge in listed(*edges_by_loops(present, settings)) if edge[2] < 15]
    module = GraphFusion(settings)
    torch.testing.assert_close(module(x, present, MODALITIES)[present], graph_by_loops(module, x, present))


@pytest.mark.parametrize("names", [MODALITIES, ["text", "visual"], ["audio"]])
@pytest.mark.parametrize("change", [{"previous_turn_relation": True}, {"intra_relations": False, "past": 0}])
def test_a_graph_of_some_modalities_equals_the_whole_with_the_rest_masked(names, change):
    module, columns = GraphFusion(SMALL.model_copy(update=change)), [MODALITIES.index(name) for name in names]
    present, x = (
        (torch.rand(2, 14, 3) < 0.7) & torch.tensor([name in names for name in MODALITIES]),
        torch.randn(2, 14, 3, 8),
    )
    some = module(x[:, :, columns], present[..., columns], names)[present[..., columns]]
    torch.testing.assert_close(some, graph_by_loops(module, x, present))


def test_transformer_layer_matches_a_plain_loop():
    layer, target, source = TransformerLayer(8, 0.0), torch.randn(1, 4, 8), torch.randn(1, 4, 8)
    queries, keys, values = zip(
        layer.attention.in_proj_weight.chunk(3), layer.attention.in_proj_bias.chunk(3), strict=True
    )
    keys, values = (torch.nn.functional.linear(source[0, [0, 2, 3]], *weights) for weights in (keys, values))
    fast = layer(target, source, torch.tensor([[True, False, True, True]]))[0]
    for i, query in enumerate(torch.nn.functional.linear(target[0], *queries)):
        heads = [(keys[:, h] @ query[h] / 2).softmax(0) @ values[:, h] for h in (slice(0, 4), slice(4, 8))]
        x = layer.attention_norm(target[0, i] + layer.attention.out_proj(torch.cat(heads)))
        torch.testing.assert_close(fast[i], layer.forward_norm(x + layer.feed_forward(x)))


def test_nine_gated_transformers_are_joined_as_in_equation_9():
    module = TransformerFusion(MODALITIES, SMALL).eval()
    x, everywhere = {name: torch.randn(1, 5, 8) for name in MODALITIES}, torch.ones(1, 5, dtype=torch.bool)
    placed = {name: with_positions(value) for name, value in x.items()}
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
    torch.testing.assert_close(run(network, short, conversation(20, 1))[0, :3], run(network, short)[0])


def test_the_converted_copy_gives_the_networks_logits():
    model = blueprint(load_model("default").checkpoint)
    runtime, inputs = Runtime("cpu"), model.example(7)
    assert (converted(runtime.stores, model.name, model.key, partial(export, model)) / ONNX_FILE).exists()
    for part in (np.s_[:], np.s_[:1, :1]):
        some = {name: array[part] for name, array in inputs.items()}
        np.testing.assert_allclose(runtime.network(model)(**some), in_torch(model.build())(**some), atol=1e-4)


def test_scores_do_not_change_with_speakers_names(network):
    one = conversation(9)
    renamed = replace(one, speakers=[{"A": "Z", "B": "A", "C": "B"}[name] for name in one.speakers])
    assert torch.equal(run(network, one), run(network, renamed))
    assert not torch.allclose(run(network, one), run(network, replace(one, speakers=["A"] * 9)))


def test_a_masked_modality_takes_no_part(network):
    one = conversation(12)
    poisoned = {name: np.where(one.present[:, [i]], one.features[name], np.nan) for i, name in enumerate(MODALITIES)}
    assert torch.equal(run(network, one), run(network, replace(one, features=poisoned)))
    zeros = replace(one, features={n: np.nan_to_num(x) for n, x in poisoned.items()}, present=np.ones((12, 3), bool))
    assert not torch.allclose(run(network, one), run(network, zeros))


@pytest.mark.parametrize("dims", [DIMS | {"audio": 4}])
def test_format_1_moves_the_words_scores_as_far_as_voice_and_face_are_trusted(network):
    one = replace(conversation(5), present=np.array([[1, 1, 0], [1, 1, 1], [0, 1, 0], [1, 0, 1], [1, 1, 1]], bool))
    voice, face = one.features["audio"][:, :4], one.features["visual"]
    one.features["audio"], voice[:, -1], face[:, -1] = voice, [0.2, 1, 0.2, np.nan, 0.2], [np.nan, 0.1, np.nan, 1, 1]
    whole, words = logits(in_torch(network), [one, one.only(["text"])])
    found = trust_rule(one, whole, words, {"audio": 0.2, "visual": 0.1})
    faint = words + voice[:, :-1]
    np.testing.assert_allclose(found, [faint[0], *whole[1:4], faint[4] + MOST_ADDED * face[4, :-1]], atol=1e-5)
    assert not np.allclose(whole[0], found[0])


def test_format_1s_default_class_offsets_shift_only_utterances_with_words(network):
    one = replace(conversation(2), present=np.array([[1, 0, 0], [0, 1, 0]], bool))

    def answers(offset, trust_floors):
        offsets = [offset] + [0.0] * (network.output.out_features - 1)
        return probabilities(
            in_torch(network), Card.model_construct(offsets=offsets, trust_floors=trust_floors), [one]
        )[0][:, 0]

    assert (answers(2.0, {}) > answers(0.0, {})).tolist() == [True, True]
    assert (answers(2.0, {"visual": 0.1}) > answers(0.0, {"visual": 0.1})).tolist() == [True, False]


def test_a_speakers_mean_is_of_their_other_utterances_and_is_zero_for_a_single_one():
    x, speakers = torch.tensor([[[1.0], [10.0], [2.0], [0.0], [6.0]]]), torch.tensor([[0, 1, 0, 0, 0]])
    present = torch.tensor([[True, True, True, False, True]])
    assert others_mean(x, present, speakers)[present].ravel().tolist() == [8 / 4, 0, 7 / 4, 3 / 4]
    assert ReliabilityGate(1, 1, 3)(x + 1, x, present, speakers)[0, :, 0].bool().tolist() == present[0].tolist()
