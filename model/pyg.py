"""Dialogues as PyG data. A graph is one window of a dialogue, and a node is one utterance."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset
from torch_geometric.utils import to_dense_batch

from erc_pipeline.core.records import MODALITIES, Failure
from erc_pipeline.model.batch import UNKNOWN_SLOT, Conversation
from erc_pipeline.model.layers.graph import FUTURE, edges
from erc_pipeline.model.settings import ModelSettings


def graph_of(conversation: Conversation, settings: ModelSettings, **names: object) -> Data:
    """Its edges are those of Eq. 11, for other networks. MTG-ERC makes its own, with a node for each modality."""
    count, core = len(conversation), np.zeros(len(conversation), bool)
    core[conversation.core] = True
    reach = ModelSettings(past=settings.past, future=settings.future, intra_relations=False)
    edge_index, relation = edges(torch.ones(1, count, 1, dtype=torch.bool), ["text"], reach)
    arrays = {
        **conversation.features,
        "present": conversation.present,
        "speakers": np.array(conversation.slots(), np.int64),
        "y": conversation.labels,
        "ratings": conversation.rated(),
        "core": core,
    }
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return Data(edge_index=edge_index, edge_type=(relation == FUTURE).long(), num_nodes=count, **tensors, **names)


def conversations_of(data: Data) -> list[Conversation]:
    return [
        Conversation(
            {name: graph[name].numpy(force=True) for name in MODALITIES if name in graph},
            graph.present.numpy(force=True),
            [None if slot == UNKNOWN_SLOT else slot for slot in graph.speakers.tolist()],
            graph.y.numpy(force=True),
        )
        for graph in (data.to_data_list() if isinstance(data, Batch) else [data])
    ]


def dense_inputs(data: Data, dims: Mapping[str, int]) -> tuple[dict[str, Tensor], Tensor]:
    """The arguments of `MtgErc.forward`, and the mask of the places in them that are not padding."""
    sizes = {name: data[name].shape[1] for name in MODALITIES if name in data}
    if not sizes.items() <= dims.items():
        raise ValueError(f"The network reads vectors of {dict(dims)}, and the batch has {sizes}.")
    speakers, is_real = to_dense_batch(data.speakers, data.batch, fill_value=UNKNOWN_SLOT)
    inputs = {name: to_dense_batch(data[name], data.batch)[0] for name in ("present", *sizes)}
    return inputs | {"speakers": speakers}, is_real


class DialogueDataset(Dataset):  # type: ignore[misc]
    """What `Pipeline.dataset` returns. `labels` names the classes, and `dims` gives each modality's size."""

    def __init__(
        self, graphs: Sequence[Data], labels: list[str], dims: dict[str, int], failures: list[Failure], notes: list[str]
    ) -> None:
        super().__init__()
        self.graphs, self.labels, self.dims = graphs, labels, dims
        self.failures, self.notes = failures, notes

    def len(self) -> int:
        return len(self.graphs)

    def get(self, index: int) -> Data:
        return self.graphs[index].clone()

    @property
    def num_classes(self) -> int:
        return len(self.labels)

    def split(self, name: str) -> "DialogueDataset":
        """The graphs of "train", "dev" or "test"."""
        chosen: DialogueDataset = self[
            [at for at, index in enumerate(self.indices()) if self.graphs[index].split == name]
        ]
        return chosen
