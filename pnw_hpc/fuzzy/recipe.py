"""The numbers and choices that make one fuzzy system."""

from dataclasses import dataclass

SOLVERS = ("batch", "online")


@dataclass(frozen=True)
class Recipe:
    """Lengths are in spreads: the root mean square distance of the training samples from their mean."""

    partitioning: str = "scatter"
    membership: str = "gaussian"
    solver: str = "batch"
    rules: int = 2048  # the most
    width: float = 1.5  # σ
    threshold: float = 0.0
    ridge: float = 0.2
    forgetting: float = 0.0
    passes: int = 30  # of the online solver
    blur: float = 1.0
    gain: float = 6.0  # the batch solver's target for a sample's lead, in logits

    @property
    def flatness(self) -> float:
        """A wide rule's firing varies this many times less, so the penalties on its weights shrink in step."""
        return max(self.width**2, 1.0)

    @property
    def damping(self) -> float:
        return 10 * self.ridge / self.flatness**2
