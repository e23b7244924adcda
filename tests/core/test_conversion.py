"""Converted copies are made once, replaced when damaged, and never trusted unchecked."""

import numpy as np
import torch

from erc_pipeline.core.networks import conversion
from erc_pipeline.core.networks.conversion import Blueprint
from erc_pipeline.core.networks.runtime import Runtime


def test_a_copy_is_made_once_and_again_when_damaged_or_evicted(tmp_path, monkeypatch):
    made = []

    def copy_of(key):
        def make(folder):
            made.append(key)
            folder.mkdir()
            (folder / "weights").write_text("whole")

        return conversion.converted([tmp_path], "a network", key, make) / "weights"

    assert copy_of("a") == copy_of("a")
    copy_of("a").write_text("cut")
    assert (copy_of("a").read_text(), made) == ("whole", ["a", "a"])
    monkeypatch.setattr(conversion, "MOST_BYTES", 1)
    copy_of("b")
    assert len(list(tmp_path.glob("*/weights"))) == 1


class Branching(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else -x


def test_a_network_that_does_not_convert_runs_in_torch(tmp_path):
    runtime = Runtime("cpu")
    runtime.stores = [tmp_path]
    network = runtime.network(Blueprint("odd", "odd", lambda: Branching(2, 2), lambda n: {"x": np.ones((n, 2), "f4")}))
    assert network(x=-np.ones((1, 2), np.float32)).tolist() == [[1, 1]]
