"""A spectrum's colour."""

import numpy as np
from numpy.typing import ArrayLike

# The CIE 1931 observer as sums of lopsided bells (Wyman, Sloan and Shirley, 2013): for each of X, Y
# and Z, the height, the peak's wavelength, and the widths below and above it.
_BELLS = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
_VISIBLE_NM = np.arange(380.0, 781.0)


def colour(wavelengths_nm: ArrayLike, counts: ArrayLike) -> tuple[int, int, int]:
    """In sRGB, at full brightness. Counts hold the instrument's response, so the eye's differs."""
    nm, light = _VISIBLE_NM, np.nan_to_num(np.asarray(counts, float))
    light = np.interp(nm, np.asarray(wavelengths_nm, float), light, left=0, right=0)
    observer = [
        sum(
            height * np.exp(-(((nm - peak) / np.where(nm < peak, below, above)) ** 2) / 2)
            for height, peak, below, above in bells
        )
        for bells in _BELLS
    ]
    linear = np.maximum(_XYZ_TO_SRGB @ (np.array(observer) @ light), 0)
    linear /= linear.max() or 1
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    red, green, blue = np.rint(255 * encoded).astype(int).tolist()
    return red, green, blue
