"""BEADS: baseline estimation and denoising with sparsity (Ning, Selesnick and Duval, 2014).

A spectrum y is a smooth baseline, sparse lines x and noise. With the high-pass filter H = B A⁻¹,
the lines minimise

    ½ ‖H (y − x)‖² + λ₀ Σ θ(x) + λ₁ Σ φ(D₁ x) + λ₂ Σ φ(D₂ x)

where θ makes a dip cost `asymmetry` times as much as a peak, and φ is a rounded |·|. Each
iteration replaces the penalties by quadratics that touch them at the last x, and solves

    (BᵀB + Aᵀ (Γ + D₁ᵀ Λ₁ D₁ + D₂ᵀ Λ₂ D₂) A) z = BᵀB A⁻¹ y − λ₀ Aᵀ (1 − asymmetry) / 2,   x = A z.

The matrix has four bands above its diagonal. Knowing that is what makes this fast.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from meltgate.api import UserError
from meltgate_plugins.flame.lanes import WIDTH, lane, lanes

Array = NDArray[np.float64]
Tridiagonal = tuple[float, float]
"""A matrix with one value all along its diagonal, and another on either side of it."""

_BANDS = 4
_PENALTIES_PER_RANGE = np.array([40, 400, 320, 0.1]) / 10_000
_kernel = njit(nogil=True, cache=True)
_step = register_jitable(error_model="numpy", fastmath={"contract"})


def beads(
    frames: ArrayLike,
    *,
    cutoff: float = 0.005,
    asymmetry: float = 6.0,
    lambdas: tuple[float, float, float] | None = None,
    epsilon: float | None = None,
    iterations: int = 40,
) -> Array:
    """The baseline of one frame, or of each frame of a stack, in the same shape.

    `cutoff` is in cycles per point. `lambdas` and `epsilon` are in the frames' own unit; left
    out, they follow each frame's range, and are (40, 400, 320) and 0.1 for 10,000 counts.
    `iterations` is the number of solves. Each frame starts cold, so none depends on another.
    """
    spectra = np.asarray(frames, dtype=np.float64)
    _check(spectra, cutoff, asymmetry, lambdas, epsilon, iterations)
    stack = spectra.reshape(-1, spectra.shape[-1])
    baselines = np.empty(stack.shape)
    t = float(np.tan(np.pi * cutoff) ** 2)

    def fit(first: int) -> None:
        rows = slice(first, first + WIDTH)
        ends = _through_ends(stack[rows])
        ranges = np.ptp(stack[rows], axis=1)
        penalties = np.outer(np.where(ranges > 0, ranges, 1), _PENALTIES_PER_RANGE)
        if lambdas is not None:
            penalties[:, :3] = lambdas
        if epsilon is not None:
            penalties[:, 3] = epsilon
        ys = np.ascontiguousarray(stack[rows] - ends)
        kernel = _baselines_abreast if len(ys) == WIDTH else _baselines_singly
        baselines[rows] = ends + kernel(ys, penalties, t, float(asymmetry), iterations)

    firsts = range(0, len(stack), WIDTH)
    if len(firsts) > 1:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fit, firsts))
    elif firsts:
        fit(0)
    if not np.isfinite(baselines).all():
        raise UserError("BEADS lost its precision: raise epsilon or the cutoff, or lower lambdas")
    return baselines.reshape(spectra.shape)


def _check(
    spectra: Array,
    cutoff: float,
    asymmetry: float,
    lambdas: tuple[float, float, float] | None,
    epsilon: float | None,
    iterations: int,
) -> None:
    needs = {
        "frames of at least 5 points": spectra.ndim > 0 and spectra.shape[-1] > _BANDS,
        "frames with no NaN or infinity": np.isfinite(spectra).all(),
        "a cutoff between 0 and 0.5": 0 < cutoff < 0.5,
        "an asymmetry above 0": asymmetry > 0,
        "three lambdas, none below 0": lambdas is None or (len(lambdas) == 3 and min(lambdas) >= 0),
        "an epsilon above 0": epsilon is None or epsilon > 0,
        "at least 1 iteration": iterations >= 1,
    }
    if unmet := [need for need, met in needs.items() if not met]:
        raise UserError(f"BEADS needs {' and '.join(unmet)}")


def _through_ends(ys: Array) -> Array:
    """A parabola through both ends, at the minimum midway: the filter takes the ends to be 0."""
    u = np.linspace(-1, 1, ys.shape[1])
    first, least, last = ys[:, :1], ys.min(axis=1, keepdims=True), ys[:, -1:]
    parabolas: Array = least + u * ((last - first) / 2 + u * ((last + first) / 2 - least))
    return parabolas


@_kernel
def _baselines_singly(
    ys: Array, penalties: Array, t: float, asymmetry: float, iterations: int
) -> Array:
    baselines = np.empty_like(ys)
    for frame in range(len(ys)):
        for i, value in enumerate(_baseline(ys[frame], penalties[frame], t, asymmetry, iterations)):
            baselines[frame, i] = value
    return baselines


@_kernel
def _baselines_abreast(
    ys: Array, penalties: Array, t: float, asymmetry: float, iterations: int
) -> Array:
    abreast = _baseline(_in_lanes(ys), _in_lanes(penalties), t, asymmetry, iterations)
    baselines = np.empty_like(ys)
    for frame, i in np.ndindex(ys.shape):
        baselines[frame, i] = lane(abreast[i], frame)
    return baselines


@_step
def _in_lanes(rows: Array) -> Array:
    numbers = np.full(rows.shape[1], lanes(0.0, 0.0, 0.0, 0.0))
    for i in range(len(numbers)):
        numbers[i] = lanes(rows[0, i], rows[1, i], rows[2, i], rows[3, i])
    return numbers


@_step
def _baseline(y: Array, penalties: Array, t: float, asymmetry: float, iterations: int) -> Array:
    """The numbers in `y` and `penalties` (λ₀, λ₁, λ₂, ε) are floats, or lanes of four frames."""
    n = len(y)
    b, a = (2.0, -1.0), (2 + 2 * t, t - 1)
    identity, btb = np.zeros((3, n + 2)), np.zeros((_BANDS + 1, n + _BANDS))
    identity[0, 1:-1] = 1
    _sandwich(b, identity, np.zeros_like(btb), btb)
    right, a_ones = _apply(b, _apply(b, _undo(a, y))), _apply(a, np.ones(n))
    for i in range(n):
        right[i] = right[i] - penalties[0] * (1 - asymmetry) / 2 * a_ones[i]

    x, penalty, matrix = y, np.zeros(identity.shape, y.dtype), np.zeros(btb.shape, y.dtype)
    for _ in range(iterations):
        _reweigh(x, penalties, asymmetry, penalty)
        _sandwich(a, penalty, btb, matrix)
        x = _apply(a, _solve(matrix, right))
    rest = _less(y, x)
    return _less(rest, _apply(b, _undo(a, rest)))


@_step
def _less(y: Array, x: Array) -> Array:
    difference = np.empty_like(y)
    for i in range(len(y)):
        difference[i] = y[i] - x[i]
    return difference


@_step
def _apply(tridiagonal: Tridiagonal, z: Array) -> Array:
    c, e = tridiagonal
    x = np.empty_like(z)
    x[0], x[-1] = c * z[0] + e * z[1], c * z[-1] + e * z[-2]
    for i in range(len(z) - 2):
        x[i + 1] = c * z[i + 1] + e * (z[i] + z[i + 2])
    return x


@_step
def _undo(tridiagonal: Tridiagonal, x: Array) -> Array:
    """The z for which `_apply` gives x."""
    c, e = tridiagonal
    z, inverse = x.copy(), np.full(len(x), 1 / c)
    for i in range(1, len(z)):
        inverse[i] = 1 / (c - e * e * inverse[i - 1])
        z[i] = z[i] - e * inverse[i - 1] * z[i - 1]
    z[-1] = z[-1] * inverse[-1]
    for i in range(len(z) - 2, -1, -1):
        z[i] = (z[i] - e * z[i + 1]) * inverse[i]
    return z


@_step
def _reweigh(x: Array, penalties: Array, asymmetry: float, penalty: Array) -> None:
    """Set the three bands of P = Γ + D₁ᵀ Λ₁ D₁ + D₂ᵀ Λ₂ D₂. Each has a zero at either end."""
    n, (lambda0, lambda1, lambda2, epsilon) = len(x), penalties
    slope, bend = np.zeros(n + 1, x.dtype), np.zeros(n + 2, x.dtype)
    for i in range(n - 1):
        slope[i + 1] = lambda1 / (abs(x[i + 1] - x[i]) + epsilon)
    for i in range(n - 2):
        bend[i + 2] = lambda2 / (abs(x[i + 2] - 2 * x[i + 1] + x[i]) + epsilon)
    p0, p1, p2 = penalty[0], penalty[1], penalty[2]
    for i in range(n):
        gamma = lambda0 * (1 + asymmetry) / 2 / max(abs(x[i]), epsilon)
        p0[i + 1] = gamma + slope[i] + slope[i + 1] + bend[i] + 4 * bend[i + 1] + bend[i + 2]
        p1[i + 1] = -2 * (bend[i + 1] + bend[i + 2]) - slope[i + 1]
        p2[i + 1] = bend[i + 2]


@_step
def _sandwich(tridiagonal: Tridiagonal, penalty: Array, base: Array, out: Array) -> None:
    """Set the bands of `out` to those of `base` + T P T."""
    c, e = tridiagonal
    cc, ce, ee = c * c, c * e, e * e
    p0, p1, p2 = penalty[0], penalty[1], penalty[2]
    points = range(1, len(p0) - 1)
    for i in points:
        far = p0[i - 1] + p0[i + 1] + 2 * p2[i - 1]
        out[0, i - 1] = base[0, i - 1] + cc * p0[i] + 2 * ce * (p1[i - 1] + p1[i]) + ee * far
    for i in points:
        near, far = p0[i] + p0[i + 1] + p2[i - 1] + p2[i], p1[i - 1] + p1[i] + p1[i + 1]
        out[1, i - 1] = base[1, i - 1] + cc * p1[i] + ce * near + ee * far
    for i in points:
        near, far = p1[i] + p1[i + 1], p0[i + 1] + p2[i - 1] + p2[i + 1]
        out[2, i - 1] = base[2, i - 1] + cc * p2[i] + ce * near + ee * far
    for i in points:
        out[3, i - 1] = base[3, i - 1] + ce * (p2[i] + p2[i + 1]) + ee * p1[i + 1]
        out[4, i - 1] = base[4, i - 1] + ee * p2[i + 1]


@_step
def _solve(bands: Array, right: Array) -> Array:
    """Solve M z = right by M = L D Lᵀ, where `bands[k, i]` is M[i, i + k]. L overwrites them.

    Eliminating row i changes only the four after it. `mjk` is what is left of M[i + j, i + k],
    and `rj` what is owed to right[i + j]: as plain variables they stay in registers.
    """
    b0, b1, b2, b3, b4 = bands[0], bands[1], bands[2], bands[3], bands[4]
    m00, m01, m02, m03 = b0[0], b1[0], b2[0], b3[0]
    m11, m12, m13 = b0[1], b1[1], b2[1]
    m22, m23 = b0[2], b1[2]
    m33 = b0[3]
    z = np.zeros_like(right)
    r0 = r1 = r2 = r3 = z1 = z2 = z3 = z4 = z[0]
    for i in range(len(z)):
        inverse, r = 1 / m00, right[i] - r0
        # A pivot that rounding has left at 0 or below must make the result infinite, not wrong.
        z[i] = r / max(m00, 0.0)
        u1, u2, u3, u4 = m01, m02, m03, b4[i]
        l1, l2, l3, l4 = u1 * inverse, u2 * inverse, u3 * inverse, u4 * inverse
        m00 = m11 - u1 * u1 * inverse
        m01, m02, m03 = m12 - l1 * u2, m13 - l1 * u3, b3[i + 1] - l1 * u4
        m11, m12, m13 = m22 - l2 * u2, m23 - l2 * u3, b2[i + 2] - l2 * u4
        m22, m23 = m33 - l3 * u3, b1[i + 3] - l3 * u4
        m33 = b0[i + 4] - l4 * u4
        r0, r1, r2, r3 = r1 + l1 * r, r2 + l2 * r, r3 + l3 * r, l4 * r
        b1[i], b2[i], b3[i], b4[i] = l1, l2, l3, l4
    for back in range(len(z)):
        # Unsigned, so that numba need not test for an index that counts from the end.
        j = np.uint64(len(z) - 1 - back)
        z0 = z[j] - b4[j] * z4 - b3[j] * z3 - b2[j] * z2 - b1[j] * z1
        z[j], z1, z2, z3, z4 = z0, z0, z1, z2, z3
    return z
