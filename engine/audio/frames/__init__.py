"""The frame pipeline: resample, frame, window, FFT, filter bank and scale, at any parameters."""
