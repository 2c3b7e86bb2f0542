"""Which images of a batch need a look: those that fit the model badly, or differ from the rest.

An image differs only if it is off both by a fixed factor and by far more than the batch's images
usually are, so a varied batch raises no more flags than an even one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import numpy.ma  # `np.median` needs it. Imported here, it is loaded once for all the helpers.

from napari_clusterseg.arrays import Array
from napari_clusterseg.batch.journal import Profile
from napari_clusterseg.features.statistics import DEVIATIONS_PER_MAD
from napari_clusterseg.image.units import METRES
from napari_clusterseg.measure.misfit import LARGE_GAIN, as_bright, gain_between, log_ratios

_FEWEST = 3  # Of two images that differ, neither is the odd one.
_DEVIATIONS = 3.5
_FEWER_DEVIATIONS = 2.5  # Where the dark and the bright end already agree.
# A few images say little of how much images vary. This counts as two more that vary by 10%.
_PRIOR_WEIGHT, _PRIOR_DEVIATION = 2, 0.1
_NOTABLE_DRIFT = 0.7
_NOTABLE_SHARE = 0.4
_BLANK_SHARE, _FEW_BLANKS = 0.995, 0.15  # An image of one class, in a batch that has few such.
_NOTABLE_PIXEL_SIZE = 0.15
_NOTABLE_SPREAD = 2.0

Flag = tuple[int, str]
"""The index of an image, and a sentence about it."""


def flag(profiles: Sequence[Profile]) -> list[tuple[str, ...]]:
    """For each image, the reasons to look at it."""
    found = iter(_compare([profile for profile in profiles if profile.misfit.is_measured]))
    empty = ("It has no labelled pixel: all of it is in discarded classes.",)
    return [
        next(found) if p.misfit.is_measured else () if any(p.shares) else empty for p in profiles
    ]


def _compare(profiles: Sequence[Profile]) -> list[tuple[str, ...]]:
    reasons = [list(p.misfit.problems) if p.shared else [] for p in profiles]
    found = list(_other_pixel_sizes(profiles))
    if len(profiles) >= _FEWEST:
        # Each of these follows from the ones before it, so an image gets only the first.
        for test in (_other_brightness, _other_drift, _other_spread, _other_shares):
            for index, reason in test(profiles):
                reasons[index] = reasons[index] or [reason]
    elif len(profiles) == 2:
        found += [each for each in _unlike_pair(profiles) if not reasons[each[0]]]
    for index, reason in found:
        reasons[index].append(reason)
    return [tuple(each) for each in reasons]


def _other_pixel_sizes(profiles: Sequence[Profile]) -> Iterator[Flag]:
    """Another magnification changes what lengths in pixels mean, and none changes the unit."""
    sizes = np.array([(p.pixel_size or 0) * METRES.get(p.unit or "", 1) for p in profiles])
    if not len(sizes):
        return
    usual = int(np.argsort(sizes)[len(sizes) // 2])
    alike = np.isclose(sizes, sizes[usual], rtol=_NOTABLE_PIXEL_SIZE, atol=0)
    for i in _where(~alike) if alike.mean() > 0.5 else ():
        own, most = (
            f"{p.pixel_size:.3g} {p.unit or ''}".rstrip() if p.pixel_size else "unknown"
            for p in (profiles[i], profiles[usual])
        )
        yield i, f"Its pixel size is {own}, and that of most images is {most}."


def _other_brightness(profiles: Sequence[Profile]) -> Iterator[Flag]:
    """Exposure moves the darkest pixels with the brightest, unless the camera adds an offset."""
    ends = np.array([profile.misfit.brightness for profile in profiles])
    usual = np.median(ends, axis=0)
    logs = np.nan_to_num(log_ratios(ends, usual))
    signs = np.sign(logs[:, 1:])
    deviations = _deviations(logs) * signs
    for i, profile in enumerate(profiles):
        remark = " The features make up for that." * profile.misfit.any_brightness
        gain = gain_between(ends[i], usual) if deviations[i].max() > _FEWER_DEVIATIONS else 1
        if gain != 1:
            yield i, f"It is {as_bright(gain)} most of the other images.{remark}"
        elif deviations[i, 1] > _DEVIATIONS and abs(logs[i, 1]) > np.log(LARGE_GAIN):
            words = as_bright(np.exp(logs[i, 1]))
            yield i, f"Its brightest pixels are {words} those of most other images.{remark}"


def _unlike_pair(profiles: Sequence[Profile]) -> Iterator[Flag]:
    darker = int(profiles[1].misfit.brightness[1] < profiles[0].misfit.brightness[1])
    gain = gain_between(*(np.array(profiles[i].misfit.brightness) for i in (darker, 1 - darker)))
    if gain != 1:
        yield darker, f"It is {as_bright(gain)} the other image."


def _other_drift(profiles: Sequence[Profile]) -> Iterator[Flag]:
    drifts = np.array([profile.misfit.drift for profile in profiles])
    odd = (drifts > max(_NOTABLE_DRIFT, 3 * np.median(drifts))) & (
        _deviations(drifts) > _DEVIATIONS
    )
    for i in _where(odd):
        if profiles[i].shared:
            yield i, "It fits the model much worse than the other images do."


def _other_spread(profiles: Sequence[Profile]) -> Iterator[Flag]:
    spreads = np.array([profile.misfit.spread for profile in profiles])
    logs = log_ratios(spreads, np.median(spreads, keepdims=True))
    if np.isfinite(logs).all():
        for i in _where((logs > np.log(_NOTABLE_SPREAD)) & (_deviations(logs) > _DEVIATIONS)):
            if not profiles[i].misfit.any_brightness:
                times = f"{np.exp(logs[i]):,.1f} times"
                yield i, f"Its values vary {times} as much within a class as most images' do."


def _other_shares(profiles: Sequence[Profile]) -> Iterator[Flag]:
    if not all(p.shared for p in profiles) or len({len(p.shares) for p in profiles}) > 1:
        return
    shares = np.array([profile.shares for profile in profiles])
    usual = np.median(shares, axis=0)
    moved = np.abs(shares - usual).sum(axis=1) / 2
    is_blank = shares.max(axis=1) > _BLANK_SHARE
    is_odd = (_deviations(moved) > 1.5 * _DEVIATIONS) | (is_blank & (is_blank.mean() < _FEW_BLANKS))
    for i in _where((moved > _NOTABLE_SHARE) & is_odd):
        most = int(np.abs(shares[i] - usual).argmax())
        name, own = profiles[i].names[most], shares[i, most]
        yield i, f"{name} takes {own:.0%} of it, and about {usual[most]:.0%} of most images."


def _deviations(values: Array) -> Array:
    """How many robust standard deviations each row lies above the median of its column."""
    offsets = values - np.median(values, axis=0)
    seen, count = DEVIATIONS_PER_MAD * np.median(np.abs(offsets), axis=0), len(values) - 1
    variance = (count * seen**2 + _PRIOR_WEIGHT * _PRIOR_DEVIATION**2) / (count + _PRIOR_WEIGHT)
    scores: Array = offsets / np.sqrt(variance)
    return scores


def _where(flags: Array) -> list[int]:
    indices: list[int] = np.flatnonzero(flags).tolist()
    return indices
