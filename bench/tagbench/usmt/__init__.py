"""Statistical translation learned without parallel text (Artetxe, Labaka and Agirre 2018; Lample et al. 2018)."""

from tagbench.usmt.learning import learn
from tagbench.usmt.system import translate

__all__ = ["learn", "translate"]
