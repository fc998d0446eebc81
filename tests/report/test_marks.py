"""Scores against tokenised references are marked in every table."""

from report.stored_study import PAIR, column, tables, tokenise, without_backtranslation_alone
from tagbench.report.formats.latex import as_latex
from tagbench.report.marks import Marks, shared_heading
from tagbench.report.results_table import results_csv
from tagbench.report.sections import backtranslation
from tagbench.report.studies import build_comparison
from tagbench.report.writing import build_document

TABLES_OF_SCORES = {"headline", "needs", "seeds", "metrics"} | {
    f"{name}-{PAIR}" for name in ("setups", "contrasts", "cells", "backtranslation", "scores", "ranking", "probes")
}


def is_marked(table):
    return any("tokenised)" in cell for row in (table.heading, *table.rows) for cell in row)


def test_plain_references_get_no_mark(results):
    for table in tables(build_document(results, quote=False).blocks).values():
        assert "tokenised" not in as_latex(table)


def test_a_tokenised_domain_and_the_pooled_set_are_marked_in_every_table_of_scores(results):
    rows = results_csv(results)
    tokenise(results, "Law")
    found = tables(build_document(results, quote=False).blocks)
    assert {name for name, table in found.items() if is_marked(table)} == TABLES_OF_SCORES
    assert column(found["headline"], "Domain") == ["Finance", "Law (tokenised)", "all domains (partly tokenised)"]
    for name in TABLES_OF_SCORES:
        assert "The references of Law qaa-en are tokenised" in found[name].caption
    assert results_csv(results) == rows

    side_by_side = tables(build_comparison([results, results]).blocks)["studies"]
    assert is_marked(side_by_side) and "are tokenised" in side_by_side.caption
    without_backtranslation_alone(results)
    assert is_marked(tables(backtranslation.blocks(results))[f"backtranslation-effects-{PAIR}"])


def test_a_column_of_several_pairs_names_the_pair_that_is_tokenised():
    marks = [Marks("de-en", ["Law"], []), Marks("cs-en", ["Law"], ["Law"])]
    assert shared_heading(marks, "Law") == "Law (tokenised in cs-en)"
    assert shared_heading(marks[1:], "all") == "all domains (tokenised)"
