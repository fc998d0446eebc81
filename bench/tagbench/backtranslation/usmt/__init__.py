"""Statistical translation learned without parallel text (Artetxe, Labaka and Agirre 2018; Lample et al. 2018)."""

from tagbench.backtranslation.usmt.learning import learn
from tagbench.backtranslation.usmt.system import translate

__all__ = ["learn", "translate"]
