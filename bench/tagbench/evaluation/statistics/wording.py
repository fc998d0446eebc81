"""Writing differences, intervals and p-values as text."""


def signed(number: float) -> str:
    """A difference with its sign, such as `+0.70`. One that rounds to zero is never `-0.00`."""
    return f"{number:+z.2f}"


def bracketed(interval: tuple[float, float]) -> str:
    """An interval of differences, such as `[-0.12, +1.52]`."""
    return f"[{signed(interval[0])}, {signed(interval[1])}]"


def probability(p: float) -> str:
    """A p-value to three decimals."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
