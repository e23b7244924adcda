"""Fit the layers that rate valence and arousal to people's ratings, with the rest of the network as it is."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import RidgeCV

from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.records import MODALITIES
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.mtg_erc import MtgErc
from erc_pipeline.model.prediction import logits

PENALTIES = np.geomspace(10, 1e7, 13)
FEWEST_RATINGS = 10


@torch.no_grad()
def refit_affect(network: MtgErc, conversations: Sequence[Conversation]) -> None:
    """Add a ridge regression of each rating's error on the modalities' vectors, with a leave-one-out penalty.

    Training stops when the labels are learnt, whether or not the ratings are; and a fine-tune may take no step at all.
    """
    if not network.affect or not conversations:
        return
    rated = np.concatenate([item.rated(network.settings.affect) for item in conversations])
    errors = rated - np.concatenate(logits(in_torch(network), conversations))[:, network.classes :]
    present = dict(zip(MODALITIES, np.concatenate([item.present for item in conversations]).T, strict=True))
    parts = {name: np.concatenate([item.features[name] for item in conversations]) for name in network.dims}
    vectors = np.hstack([np.where(present[name][:, None], part, 0) for name, part in parts.items()])
    weights = network.state_dict()
    for name, error in zip(network.settings.affect, errors.T, strict=True):
        if (known := ~np.isnan(error)).sum() >= FEWEST_RATINGS:
            ridge = RidgeCV(PENALTIES).fit(vectors[known], error[known])
            weight = weights[f"affect.{name}.weight"]
            weight[0, network.settings.hidden :] += weight.new_tensor(ridge.coef_)
            weights[f"affect.{name}.bias"] += float(ridge.intercept_)
