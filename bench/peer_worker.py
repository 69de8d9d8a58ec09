"""The peers that run on Python 3.14. Each request is a pickle: (name, samples) to prepare, or None to run."""

import pickle
import sys

import essentia.standard
import numpy as np
import pyfftw

FRAME_LENGTH, HOP_LENGTH = 1024, 512
BATCH_FRAME_COUNT = 32  # the buffers stay in the L2 cache


def prepare_essentia(stereo):
    mono = stereo.mean(axis=1)

    def run():
        # New instances in each run: PercivalBpmEstimator does no work in a second call.
        essentia.standard.PercivalBpmEstimator()(mono)
        essentia.standard.KeyExtractor()(mono)
        essentia.standard.LoudnessEBUR128()(stereo)

    return run


def prepare_degara(mono):
    return lambda: essentia.standard.BeatTrackerDegara()(mono)


def plan_fftw(mono):
    """Return the frames in batches, and a measured plan for one batch."""
    frames = np.lib.stride_tricks.sliding_window_view(mono, FRAME_LENGTH)[::HOP_LENGTH]
    starts = range(0, len(frames) - BATCH_FRAME_COUNT + 1, BATCH_FRAME_COUNT)
    source = pyfftw.zeros_aligned((BATCH_FRAME_COUNT, FRAME_LENGTH), "float32")
    spectra = pyfftw.empty_aligned((BATCH_FRAME_COUNT, FRAME_LENGTH // 2 + 1), "complex64")
    plan = pyfftw.FFTW(source, spectra, flags=["FFTW_PATIENT"])
    return [frames[start : start + BATCH_FRAME_COUNT] for start in starts], plan


def prepare_power_spectra(mono):
    batches, plan = plan_fftw(mono)
    window, components = np.hanning(FRAME_LENGTH).astype(np.float32), plan.output_array.view(np.float32)
    powers = np.empty(plan.output_shape, np.float32)

    def run():
        for batch in batches:
            np.multiply(batch, window, out=plan.input_array)
            plan.execute()
            np.square(components, out=components)
            np.add(components[:, ::2], components[:, 1::2], out=powers)

    return run


def prepare_transform(mono):
    """The same number of transforms on one cached batch: a lower bound for any code that is built on FFTW."""
    batches, plan = plan_fftw(mono)
    plan.input_array[:] = batches[len(batches) // 2]
    return lambda: [plan.execute() for _ in batches]


WORKLOADS = {
    "Degara/clip": prepare_degara,
    "Essentia/stereo song": prepare_essentia,
    "pyFFTW/power spectra": prepare_power_spectra,
    "pyFFTW/transform alone": prepare_transform,
}


def serve_requests():
    essentia.log.infoActive = False
    run = None
    while sys.stdin.buffer.peek(1):
        if request := pickle.load(sys.stdin.buffer):
            name, samples = request
            run = WORKLOADS[name](samples)
        else:
            run()
        print(flush=True)


if __name__ == "__main__":
    serve_requests()
