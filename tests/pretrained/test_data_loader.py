import torch
from factories import EXAMPLES

import mmengine_music as mm


def test_a_data_loader_with_workers_yields_the_dataset_items(store):
    mm.extract(EXAMPLES, store, features=mm.MelSpectrogram(scale="db", dtype="float16"))
    dataset = mm.FrameDataset(store, "mel", 64)
    frames, targets = map(torch.cat, zip(*torch.utils.data.DataLoader(dataset, 4, num_workers=2), strict=True))
    assert torch.equal(frames, torch.stack([torch.from_numpy(crop) for crop, _ in dataset]))
    assert targets.tolist() == [0] * 4 + [1] * 4 + [2] * 4
