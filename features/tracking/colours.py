"""What a person wears, as histograms: a fraction of a millisecond each, and enough to tell neighbours apart."""

import cv2
import numpy as np

_ROWS, _COLUMNS, _BANDS = 32, 12, 4
_LOW, _HIGH, _BINS = np.array([20, 104, 98]), np.array([220, 164, 158]), 5
"""The range of 8-bit Lab that clothes fall in, and the bins on each axis."""
_CENTRED = np.exp(-((np.linspace(-1, 1, _COLUMNS) / 0.6) ** 2))
"""The sides of a box are mostly background."""


def colours_of(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(boxes, bands, bins): each band from head to foot sums to 1. Boxes are fractions of the RGB picture."""
    height, width = picture.shape[:2]
    crops = np.zeros((len(boxes), _ROWS, _COLUMNS, 3), np.uint8)
    for crop, box in zip(crops, boxes, strict=True):
        left, top, right, bottom = (
            (box * (width, height, width, height)).astype(int).clip(0, [width - 1, height - 1] * 2)
        )
        small = cv2.resize(picture[top : bottom + 1, left : right + 1], (2 * _COLUMNS, 2 * _ROWS))
        crop[:] = cv2.cvtColor(cv2.resize(small, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    # Each value is shared between its two nearest bins, so a slight change of light moves little weight.
    places = ((crops - _LOW) / (_HIGH - _LOW)).clip(0, 1) * (_BINS - 1)
    shares = (1 - np.abs(places[..., None] - np.arange(_BINS))).clip(min=0)
    shares[..., 0, :] *= _CENTRED[:, None] / (_CENTRED.sum() * _ROWS / _BANDS)
    light, red, yellow = np.moveaxis(shares.reshape(len(boxes), _BANDS, _ROWS * _COLUMNS // _BANDS, 3, _BINS), 3, 0)
    hues = (red[..., None] * yellow[..., None, :]).reshape(*red.shape[:3], _BINS**2)
    return (light.swapaxes(2, 3) @ hues).reshape(len(boxes), _BANDS, _BINS**3)


def colour_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the Hellinger distance over all bands, from 0 for the same to 1."""
    alike = np.einsum("nbk,mbk->nm", np.sqrt(first), np.sqrt(second)) / _BANDS
    return np.sqrt((1 - alike).clip(min=0))
