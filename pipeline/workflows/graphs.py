"""A corpus as a PyG dataset, for a training loop of one's own."""

from erc_pipeline.config.models import Model
from erc_pipeline.core.errors import ErcError
from erc_pipeline.inputs.ratings import read_ratings
from erc_pipeline.model.batch import longest_window, model_windows
from erc_pipeline.model.conversations import conversation_of, fit_reductions
from erc_pipeline.model.pyg import DialogueDataset, graph_of
from erc_pipeline.workflows.classes import classes_of, keep_classes, own_labels
from erc_pipeline.workflows.extract import add_vectors, find_lines
from erc_pipeline.workflows.task import Task


def pyg_dataset(task: Task, model: Model | None) -> DialogueDataset:
    """With a model's own reductions, labels and windows, or else with those that the training split gives."""
    corpus, preset = task.corpus, task.preset(model)
    settings = model.checkpoint.card.settings if model else preset.sections.model
    read_ratings(corpus)
    keep_classes(corpus, preset.sections.corpus, preset.sections.corpus.drop_other_labels)
    labels = model.checkpoint.card.labels if model else own_labels(corpus)
    classes = classes_of(corpus, labels)
    find_lines(task, model)
    add_vectors(task, preset)
    corpus.require_something()
    if model:
        reductions, size = model.checkpoint.reductions, model.checkpoint.card.window
    else:
        train = task.only(dialogue for dialogue in corpus.dialogues if dialogue.split in ("train", None)).corpus
        if not (reductions := fit_reductions(train.utterances(), preset.reduce_to)):
            raise ErcError("No training row has a vector to standardise by. Give the training split too, or a model.")
        size = longest_window(train.dialogues)
    graphs = []
    for dialogue in corpus.dialogues:
        whole = conversation_of(dialogue.utterances, reductions, classes)
        for window in model_windows(len(whole), size, settings):
            ids, split = [dialogue.utterances[index].id for index in window.span], dialogue.split or "train"
            graphs.append(graph_of(whole.window(window), settings, dialogue=dialogue.id, id=ids, split=split))
    dims = {name: reduction.size for name, reduction in reductions.items()}
    return DialogueDataset(graphs, labels, dims, corpus.failures, corpus.notes)
