"""Effects as text."""


def signed(number: float) -> str:
    return f"{number:+z.2f}"


def bracketed(interval: tuple[float, float]) -> str:
    return f"[{signed(interval[0])}, {signed(interval[1])}]"


def probability(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
