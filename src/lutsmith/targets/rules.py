"""How a reading becomes a code, in words, for whoever must do it outside the exported code."""

import numpy as np

from lutsmith.model import Array, Inputs, Kind

COMPANDING = "compand(v, k) is sign(v) * (round(|v| / 2^n) + n * 2^k), where n = max(0, floor(log2(|v|)) - k)."


def code_rule(inputs: Inputs, column: int) -> str:
    """Such as `round(x * 2^3) - 17`, without the saturation."""
    exponent, offset, precision = (int(part[column]) for part in (inputs.exponents, inputs.offsets, inputs.precisions))
    value = f"(x - {inputs.centres[column]:.9g}) * {inputs.gains[column]:.9g}" if inputs.is_scaled else "x"
    value += f" * 2^{exponent}" * bool(exponent)
    if precision:
        return f"compand({value}, {precision})"
    rounded = value if value == "x" and inputs.kinds[column] != Kind.REAL else f"round({value})"
    return rounded + (f" {'-' if offset > 0 else '+'} {abs(offset)}" if offset else "")


def rule_keys(inputs: Inputs) -> Array:
    """A row for each input, equal for inputs with the same rule, range and code for a missing value."""
    return np.vstack([inputs.quantisation, inputs.precisions, inputs.centres, inputs.gains]).T
