"""Statistical translation learned without parallel text (Artetxe, Labaka and Agirre 2018; Lample et al. 2018).

`learn` makes a phrase-based system from two monolingual texts, and `translate` uses it. The stages, in order:

    tokens, language        cut each text into tokens, and number its words
    embeddings, pretrained  give each word and frequent phrase a vector
    mapping                 rotate both languages' vectors into one space
    induction, neighbours   pair the phrases that are neighbours there
    phrases                 score the pairs, and make a phrase table of them
    ngrams                  estimate a language model of each text
    search                  translate with the table and the language model
    refinement, extraction  translate both texts, and count better phrase pairs in the results
    system                  store the table and the language model, and translate raw text
"""

from tagbench.usmt.learning import learn
from tagbench.usmt.system import translate

__all__ = ["learn", "translate"]
