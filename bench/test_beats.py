"""Beat tracking of a clip in memory, compared with Essentia and librosa."""

import librosa
import music
import pytest

import mmengine_music as mm
from mmengine_music.engine.bench.workloads import AUDIO_UNIT, CLIP_SECONDS, Workload

CLIP = music.load_songs(1)[0][-CLIP_SECONDS * music.RATE :].mean(axis=1)
HALF_RATE_CLIP = librosa.resample(CLIP, orig_sr=music.RATE, target_sr=22050)  # librosa's default rate
RUNS = {
    "beats/44.1 kHz": lambda: mm.track_beats(CLIP, music.RATE),
    "beats/22.05 kHz": lambda: mm.track_beats(HALF_RATE_CLIP, 22050),
    "beats/librosa": lambda: librosa.beat.beat_track(y=HALF_RATE_CLIP, sr=22050),
}


@pytest.mark.parametrize("name", [*RUNS, "Degara/clip"])
def test_beats(measure_workload, peer_process, name):
    run = RUNS.get(name) or peer_process.prepare_workload(name, CLIP)
    measure_workload(Workload(name, CLIP_SECONDS, AUDIO_UNIT, run))
