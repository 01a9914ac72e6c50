"""Student's t quantile. Importing SciPy for it would take longer than most commands do."""

import math
from functools import lru_cache
from statistics import NormalDist

_PANELS = 200


def t_factor(degrees: float, level: float = 0.95) -> float:
    """The factor of a two-sided interval, for one degree of freedom or more."""
    return _quantile(round(max(degrees, 1.0), 2), level)


@lru_cache(maxsize=8192)
def _quantile(degrees: float, level: float) -> float:
    normal = NormalDist().inv_cdf(0.5 + level / 2)
    if degrees >= 30:
        return _expansion(degrees, normal)
    # With t = sqrt(degrees) * tan(angle) the density is a power of the cosine on a finite
    # range. The distribution is concave there, so Newton's method climbs to it from below.
    scale = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi)
    angle = math.atan(normal / math.sqrt(degrees))
    for _ in range(20):
        missing = level / 2 / scale - _cosine_integral(angle, degrees - 1)
        angle += missing / math.cos(angle) ** (degrees - 1)
        if abs(missing) < 1e-9:
            break
    return math.sqrt(degrees) * math.tan(angle)


def _cosine_integral(end: float, power: float) -> float:
    """Simpson's rule."""
    width = end / _PANELS
    inner = sum((4 if i % 2 else 2) * math.cos(i * width) ** power for i in range(1, _PANELS))
    return float(width / 3 * (1 + inner + math.cos(end) ** power))


def _expansion(degrees: float, z: float) -> float:
    """Fisher's series in 1/degrees."""
    first = (z**3 + z) / 4
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + first / degrees + second / degrees**2 + third / degrees**3
