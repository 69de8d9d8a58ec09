"""Plots of one song's audio features."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...kernels.spectrum import BAND_COUNT, BARK_EDGES_HZ
from ..audio.framing import FRAME_SECONDS
from ..audio.psychoacoustics import MODULATION_COUNT, MODULATION_HZ
from ..audio.sources import analyse_audio
from ..base.settings import Settings
from ..base.sources import buffer_source
from ..dataset.keys import PITCH_CLASSES
from ..extractor.feature_set import STATISTICS
from ..features.frames import analyse_frames
from ..features.plugins import resolve_extractors

MODULATION_BPM = 60 * MODULATION_HZ[:MODULATION_COUNT]
_BIN_WIDTH_BPM = float(MODULATION_BPM[0])
_MAX_COLUMN_COUNT = 2000
_BLUE = "#2f6db3"


def _create_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _set_band_ticks(axis: Any) -> None:
    band_indices = [0, 4, 8, 13, 17, 21]
    axis.set_ticks(band_indices, [f"{BARK_EDGES_HZ[band_index]:,}" for band_index in band_indices])


def _plot_band_heatmap(
    figure: Figure, values: np.ndarray, x_range: tuple[float, float], x_label: str, unit: str
) -> Figure:
    axes = figure.add_subplot(xlabel=x_label, ylabel="Bark bands, in Hz")
    image = axes.imshow(
        values, origin="lower", aspect="auto", cmap="magma", extent=(*x_range, 0, BAND_COUNT), interpolation="nearest"
    )
    figure.colorbar(image, label=unit, pad=0.01)
    _set_band_ticks(axes.yaxis)
    return figure


def _downsample_frames(frames: np.ndarray) -> np.ndarray:
    """Return a [value, time] matrix, averaged over time to at most `_MAX_COLUMN_COUNT` columns."""
    factor = len(frames) // _MAX_COLUMN_COUNT + 1
    return frames[: len(frames) // factor * factor].reshape(-1, factor, frames.shape[1]).mean(axis=1).T


def _plot_sonogram(frames: np.ndarray, beat_times: np.ndarray) -> Figure:
    figure = _plot_band_heatmap(
        _create_figure(10, 2.8), _downsample_frames(frames), (0, len(frames) * FRAME_SECONDS), "seconds", "sone"
    )
    if len(beat_times):
        axes = figure.axes[0]
        line_width = min(150 / len(beat_times), 1)  # thinner for many beats, so that the markers do not overlap
        axes.vlines(beat_times, BAND_COUNT, BAND_COUNT + 1.2, color=_BLUE, linewidth=line_width, clip_on=False)
        axes.set_ylim(0, BAND_COUNT)
        axes.set_title("beats", fontsize=9, color=_BLUE, loc="left", pad=11)
    return figure


def _plot_chromagram(frames: np.ndarray) -> Figure:
    figure, extent = _create_figure(10, 2.8), (0, len(frames) * FRAME_SECONDS, -0.5, 11.5)
    axes = figure.add_subplot(xlabel="seconds", ylabel="pitch class", yticks=range(12), yticklabels=PITCH_CLASSES)
    image = axes.imshow(
        _downsample_frames(frames), origin="lower", aspect="auto", cmap="magma", extent=extent, interpolation="nearest"
    )
    figure.colorbar(image, label="strength", pad=0.01)
    return figure


def _plot_rhythm_histogram(values: np.ndarray) -> Figure:
    figure = _create_figure(5, 3)
    axes = figure.add_subplot(xlabel="beats per minute", ylabel="modulation, summed over bands", xlim=(0, 610))
    axes.bar(MODULATION_BPM, values, 0.85 * _BIN_WIDTH_BPM, color=_BLUE)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _plot_statistics(values: np.ndarray) -> Figure:
    values_by_statistic = dict(zip(STATISTICS, values.reshape(len(STATISTICS), BAND_COUNT), strict=True))
    figure, centres = _create_figure(10, 2.6), np.arange(BAND_COUNT) + 0.5
    loudness_axes, *moment_axes = figure.subplots(1, 4, width_ratios=(1.7, 1, 1, 1))
    loudness_axes.fill_between(
        centres,
        values_by_statistic["min"],
        values_by_statistic["max"],
        color=_BLUE,
        alpha=0.2,
        linewidth=0,
        label="min to max",
    )
    loudness_axes.plot(centres, values_by_statistic["mean"], color=_BLUE, label="mean")
    loudness_axes.plot(centres, values_by_statistic["median"], "--", color="#c4502d", label="median")
    loudness_axes.legend(frameon=False, fontsize=8)
    for axes, name in zip(moment_axes, STATISTICS[1:4], strict=True):
        axes.plot(centres, values_by_statistic[name], color=_BLUE)
    for axes, title in zip([loudness_axes, *moment_axes], ["loudness in sone", *STATISTICS[1:4]], strict=True):
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("Hz")
        _set_band_ticks(axes.xaxis)
        axes.tick_params(axis="x", labelsize=7, rotation=45)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw_plots(source: Any, sample_rate: Any, *, normalize: bool) -> dict[str, Figure]:
    source = buffer_source(source)
    result = analyse_audio(
        source, sample_rate, resolve_extractors("rp+rh+ssd+beats"), Settings(skip=0, normalize=normalize)
    )
    frames = analyse_frames(source, sample_rate, "sonogram+chroma", power_gain=result.level).features
    pattern = result.features["rp"].reshape(MODULATION_COUNT, BAND_COUNT).T
    # The smoothed pattern is computed from differences of adjacent bins, so each column lies between two bins.
    bpm_range = _BIN_WIDTH_BPM, _BIN_WIDTH_BPM * (MODULATION_COUNT + 1)
    return {
        "sonogram": _plot_sonogram(frames["sonogram"], result.features["beats"][:, 0]),
        "chroma": _plot_chromagram(frames["chroma"]),
        "rp": _plot_band_heatmap(_create_figure(5, 3), pattern, bpm_range, "beats per minute", "fluctuation"),
        "rh": _plot_rhythm_histogram(result.features["rh"]),
        "ssd": _plot_statistics(result.features["ssd"]),
    }
