"""What the benchmarks share: timing, and generated images that resemble real ones."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import data

EXPERT_SAMPLE = 65536


def timed(job: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The least time of a job over some runs, and its result. A slow job runs only once."""
    best, spent = np.inf, 0.0
    time.sleep(0.2)  # The threads of the contender before may still be spinning.
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        took = time.perf_counter() - start
        best, spent = min(best, took), spent + took
        if spent > 4:
            break
    return best, result


def warm(job: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """`timed`, after a run that compiles and loads the kernels."""
    job()
    return timed(job, repeats)


def peak_megabytes(job: Callable[[], Any]) -> float:
    """The most memory that a job allocates. Kernels allocate none, so this sees all of it."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    """Start a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ms(seconds: float) -> str:
    """A time for a table."""
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1e3:.1f} ms"


def versus(peer: float, ours: float, target: float) -> str:
    """A ratio, and whether it meets its target."""
    return f"{peer / ours:,.1f}x ({'target' if peer / ours >= target else 'MISSES'} {target:g}x)"


def photograph(
    height: int, width: int, source: Callable[[], np.ndarray] = data.astronaut
) -> np.ndarray:
    """A bundled colour picture, stretched, with sensor noise so that no pixel merely repeats."""
    picture = source()
    rows, columns = (
        np.arange(n) * size // n for n, size in zip((height, width), picture.shape, strict=False)
    )
    noise = np.random.default_rng(0).integers(-4, 5, (height, width, 3), np.int16)
    return (picture[rows][:, columns] + noise).clip(0, 255).astype(np.uint8)


def micrograph(*shape: int) -> np.ndarray:
    """A 16-bit grey image or volume of four phases, with blurred borders and shot noise."""
    random = np.random.default_rng(1)
    phases = np.array([2000, 9000, 21000, 40000], np.float32)[_regions(shape, 4, random)]
    image = ndimage.uniform_filter(phases, 3)
    image += random.standard_normal(shape, np.float32) * 20 * np.sqrt(image)
    return image.clip(0, 65535).astype(np.uint16)


def bands(height: int, width: int, count: int, seed: int = 2) -> np.ndarray:
    """A 16-bit `(Y, X, C)` scene of twelve materials with smooth spectra, shading and noise."""
    random = np.random.default_rng(seed)
    spectra = ndimage.gaussian_filter1d(
        random.normal(size=(12, count)), max(0.6, count / 16), axis=1
    )
    spectra = (3000 + 900 * spectra / spectra.std()).astype(np.float32)
    scene = spectra[_regions((height, width), 12, random)]
    scene *= 1 + 0.1 * random.standard_normal((height, width, 1), np.float32)
    scene += 120 * random.standard_normal(scene.shape, np.float32)
    return scene.clip(0, 65535).astype(np.uint16)


def sampled(pixels: np.ndarray, size: int = EXPERT_SAMPLE) -> np.ndarray:
    """Rows drawn at random, as an expert does before a fit."""
    return pixels[np.random.default_rng(0).integers(len(pixels), size=size)]


def inertia(pixels: np.ndarray, labels: np.ndarray) -> float:
    """The sum over all pixels of the squared distance to their class's mean."""
    labels = labels.ravel().astype(np.intp)
    counts, total = np.maximum(np.bincount(labels), 1), 0.0
    for channel in pixels.T:
        values = channel.astype(np.float64)
        total += values @ values - (np.bincount(labels, values) ** 2 / counts).sum()
    return total


def _regions(shape: tuple[int, ...], count: int, random: np.random.Generator) -> np.ndarray:
    coarse = [-(-size // 4) for size in shape]
    fields = random.standard_normal((count, *coarse), np.float32)
    regions = ndimage.gaussian_filter(fields, (0, *[4] * len(shape))).argmax(axis=0)
    return regions.astype(np.uint8)[np.ix_(*(np.arange(size) // 4 for size in shape))]
