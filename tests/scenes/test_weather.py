import numpy as np
import pytest

from gridlib.scenes import WEATHERS, draw_photo, lay_weather

FRAME = draw_photo("open cabinet door", 0, size=160)[:120]


@pytest.mark.parametrize("weather", WEATHERS)
@pytest.mark.parametrize("shape", [(1, 1), (31, 17), (120, 160), (480, 300)])
def test_weather_is_pure_and_keeps_the_shape(weather, shape):
    frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)[..., ::-1]
    untouched = frame.copy()
    laid = lay_weather(frame, 1.5, weather)
    assert (laid.shape, laid.dtype) == (frame.shape, np.uint8)
    assert np.array_equal(laid, lay_weather(frame, 1.5, weather))
    assert np.array_equal(frame, untouched)


def test_sun_changes_nothing():
    assert np.array_equal(lay_weather(FRAME, 3, "sunny"), FRAME)


@pytest.mark.parametrize("weather", ["cloudy", "rainy"])
def test_bad_weather_moves_and_dulls_but_does_not_hide(weather):
    laid = lay_weather(FRAME, 3, weather)
    assert laid.mean() < FRAME.mean()
    assert laid.std() < 0.8 * FRAME.std()
    assert np.corrcoef(laid.ravel(), FRAME.ravel())[0, 1] > 0.7
    assert not np.array_equal(laid, lay_weather(FRAME, 3.08, weather))
    assert not np.array_equal(laid, lay_weather(FRAME, 3, weather, seed=1))


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="rainy"):
        lay_weather(FRAME, 0, "rain")
    with pytest.raises(ValueError, match="RGB uint8"):
        lay_weather(FRAME[..., 0], 0, "rainy")
