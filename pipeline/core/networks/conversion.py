"""Copies of the libraries' networks that are quick to load and to run. Each is made once and kept on disk."""

import errno
import logging
import os
import shutil
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.ledger import first_writable

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger("erc_pipeline")
FORMAT = 1
MOST_BYTES = 10e9  # past this, the copies that were used longest ago are removed
ONNX_FILE, UNFINISHED = "model.onnx", "unfinished"
Network = Callable[..., np.ndarray]  # takes its input arrays by name


class Blueprint(NamedTuple):
    name: str  # for messages
    key: str  # a digest of all that decides the network's results
    build: Callable[[], "nn.Module"]
    example: Callable[[int], dict[str, np.ndarray]]  # inputs whose axes of free length grow with the number
    int8: bool = False  # it has Int8Linear layers


def stamp(folder: Path) -> str:
    """Changes when any file does. Hashing gigabytes on every run would take longer than loading them."""
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())])


def stored_copy(stores: Sequence[Path], prefix: str) -> Path | None:
    for store in stores:
        with suppress(OSError):
            for folder in store.glob(f"{prefix}*"):
                if folder.name == prefix + stamp(folder):
                    with suppress(OSError):
                        os.utime(folder)  # its last use
                    return folder
    return None


def converted(stores: Sequence[Path], name: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills. It is kept in the first store that can be written, and made again if damaged."""
    prefix = f"{FORMAT}-{key}-"
    if folder := stored_copy(stores, prefix):
        return folder
    from filelock import FileLock

    store = first_writable(stores)
    try:
        with FileLock(store / "lock"):  # one at a time: a conversion takes gigabytes, and the next run can use it
            if folder := stored_copy(stores, prefix):
                return folder
            log.info(f"Converting {name} to run faster. This happens once.")
            make_room(store, prefix)
            make(store / UNFINISHED)
            return (store / UNFINISHED).rename(store / (prefix + stamp(store / UNFINISHED)))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and os.access(store, os.W_OK):
            raise
        shutil.rmtree(store / UNFINISHED, ignore_errors=True)
        raise ErcError(f"{store}: a copy of {name} cannot be written here ({error.strerror}).") from error


def make_room(store: Path, damaged_prefix: str) -> None:
    total = 0
    for folder in sorted(filter(Path.is_dir, store.iterdir()), key=lambda folder: -folder.stat().st_mtime):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if total > MOST_BYTES or folder.name.startswith((UNFINISHED, damaged_prefix)):
            shutil.rmtree(folder, ignore_errors=True)


def in_torch(module: "nn.Module") -> Network:
    import torch

    @torch.inference_mode()
    def run(**inputs: np.ndarray) -> np.ndarray:
        tensors = {name: torch.tensor(array, device=device) for name, array in inputs.items()}
        return np.asarray(module.eval()(**tensors).cpu())

    device = next(module.parameters()).device
    return run


def in_onnx(file: Path, threads: int, int8: bool = False) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would take decoders' cores
    if not int8:  # floats are as fast mapped from the file, and take no copying
        options.add_session_config_entry("session.disable_prepacking", "1")
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return lambda **inputs: session.run(None, inputs)[0]


def export(blueprint: Blueprint, folder: Path) -> None:
    """Write the network as ONNX, and check it on inputs of another size. If it does not convert, write nothing."""
    import torch

    module, traced, checked = blueprint.build().eval(), blueprint.example(3), blueprint.example(4)
    # An axis is free if it differs between the examples, and axes of one length stay equal.
    lengths = {name: list(enumerate(zip(x.shape, checked[name].shape, strict=True))) for name, x in traced.items()}
    free = {a: torch.export.Dim(f"axis{a}", max=2999) for pairs in lengths.values() for _, (a, b) in pairs if a != b}
    axes = {name: {axis: free[a] for axis, (a, b) in pairs if a != b} for name, pairs in lengths.items()}
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    folder.mkdir()
    try:
        with warnings.catch_warnings(action="ignore"):
            inputs = {name: torch.tensor(array) for name, array in traced.items()}
            program = torch.onnx.export(module, kwargs=inputs, dynamic_shapes=axes, verbose=False)
        assert program
        program.save(folder / ONNX_FILE, external_data=True)
        expected = in_torch(module)(**checked)
        del module, program  # gigabytes, for a large encoder
        found = in_onnx(folder / ONNX_FILE, 1)(**checked)
        if blueprint.int8:  # the last bit of a float can decide which way a value is rounded
            np.testing.assert_array_less(np.abs(found - expected).mean(), 0.4 * np.abs(expected).mean())
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # the exporter and the runtime have many kinds of error
        log.info(f"{blueprint.name} does not convert ({type(error).__name__}), so it runs in torch.")
        for file in list(folder.iterdir()):
            file.unlink()
