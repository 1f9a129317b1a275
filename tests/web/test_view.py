import numpy as np
import pytest

from meltgate_plugins.flame.view import colour

NM = np.linspace(350, 1000, 2000)


def channels(light):
    return tuple(bytes.fromhex(colour(NM, light)[1:]))


def black_body(kelvin):
    return NM**-5 / np.expm1(1.4388e7 / (NM * kelvin))


def test_a_black_body_is_orange_at_a_flames_temperature_and_white_at_daylights():
    red, green, blue = channels(black_body(2000))
    assert red == 255 and 120 < green < 155 and blue < 50
    assert channels(black_body(6500)) == pytest.approx((255, 255, 255), abs=10)


def test_darkness_is_black():
    assert channels(np.zeros_like(NM)) == (0, 0, 0)
