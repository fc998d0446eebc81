"""The manual against the schema, the command line and the files that it links to."""

import re
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

import tagbench
from tagbench.cli.arguments import build_parser
from tagbench.study.schema import Study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def documented(section):
    """Each key of that table, with its default."""
    text = (ROOT / "docs/study.md").read_text().partition(f"## {section}\n")[2].partition("\n## ")[0]
    for keys, defaults in re.findall(r"^\| (`.*?`) \|(.*?)\|", text, re.MULTILINE):
        names = re.findall("`(.*?)`", keys)
        values = defaults.split(", ") if defaults.count(", ") == len(names) - 1 else [defaults] * len(names)
        yield from zip(names, (value.strip(" `") for value in values), strict=True)


def fields(model, prefix=""):
    for name, field in model.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        if is_section and name not in {"model", "train"}:
            yield from fields(field.annotation, f"{name}.")
        else:
            yield prefix + name, field


OPTIONS = dict([*fields(Study.model_fields["model"].annotation), *fields(Study.model_fields["train"].annotation)])


@pytest.mark.parametrize(("section", "schema"), [("Keys", dict(fields(Study))), ("Options", OPTIONS)])
def test_the_reference_has_every_key_with_its_default(section, schema):
    table = dict(documented(section))
    assert table.keys() == schema.keys()
    for key, field in schema.items():
        if field.is_required():
            assert table[key] == "required" or key == "name", key
        elif isinstance(field.default, bool | int | float | str | tuple) and field.default not in ("", ({},)):
            written = yaml.safe_load(table[key])
            assert (tuple(written) if isinstance(written, list) else written) == field.default, key


def test_every_command_and_every_part_of_the_api_is_in_the_manual():
    text = (ROOT / "docs/using.md").read_text()
    commands = build_parser()._subparsers._group_actions[0].choices
    assert [name for name in commands if not re.search(rf"^\|.*`{name}\b", text, re.MULTILINE)] == []
    assert [name for name in tagbench.__all__ if not re.search(rf"[`.]{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_study_snippets_load(page, tmp_path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert anchor in [title.lower().replace(" ", "-") for title in re.findall("#+ (.*)", path.read_text())]
    for snippet in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL):
        rest = "pairs: de-en\nslice: {train: 5000}\n" + ("" if "domains:" in snippet else "domains: {A: a}\n")
        (tmp_path / "study.yaml").write_text(rest + snippet)
        assert tagbench.load_study(tmp_path / "study.yaml").cells


@pytest.mark.parametrize("study", ["opus", *ROOT.glob("experiments/*.yaml")], ids=lambda study: Path(study).name)
def test_the_studies_that_ship_are_valid(study):
    assert tagbench.forecast(tagbench.load_study(study), tokens=20).steps > 1000
