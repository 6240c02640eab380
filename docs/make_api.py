"""Write api.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from pathlib import Path

import skgraph
from skgraph import testing

GROUPS = {
    "readers": "Reading and generating data",
    "datasets": "Reading and generating data",
    "study": "Studies and reports",
    "serving": "Fitting, predicting and embedding",
    "reports": "Fitting, predicting and embedding",
    "survival": "Risks, scores and folds",
    "privacy": "Privacy",
    "guarantees": "Privacy",
    "releases": "Releases",
    "graphs": "Graph builders",
    "models": "Models",
    "explanations": "Explanations",
    "storage": "Saving",
    "containers": "Containers",
    "utils": "Notes",
    "registry": "Components by name",
    "testing": "skgraph.testing",
}
OPENING = """# API reference

Every name is imported from `skgraph`, except those of `skgraph.testing`. Each docstring also has an
example, which `help()` shows. `hookimpl` and the hooks are under [Plugins](plugins.md#hooks), and
`skgraph COMMAND --help` lists a command's flags. `make docs` writes this page from the docstrings.
"""


def signature(item):
    """Return the parameters as they are called, without annotations."""
    parameters = inspect.signature(item).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def markdown(item):
    """Return a numpydoc docstring, up to its examples, as Markdown."""
    text = (inspect.getdoc(item) or "").split("Examples\n-----")[0]
    text = re.sub(r":\w+:`", "`", text).replace("``", "`")
    prose, *sections = re.split(r"^(\w[\w ]*)\n-{4,}\n", text, flags=re.M)
    parts = [prose.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            if title == "References":
                entries.append(f"- {' '.join(entry.split()[2:])}")
                continue
            head, _, description = entry.partition("\n")
            name, _, kind = head.partition(" : ")
            said = " ".join(description.split())
            entries.append(f"- `{name}`{f' ({kind})' * bool(kind)}{f': {said}' * bool(said)}")
        parts += [f"{title}:", "\n".join(entries)]
    return "\n\n".join(parts)


def methods(cls):
    """Return a line for each public method and property that skgraph defines."""
    lines = []
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        is_own = (getattr(function, "__module__", None) or "").startswith("skgraph")
        if inspect.isroutine(function) and is_own and not name.startswith("_"):
            call = name if isinstance(member, property) else name + signature(member)
            said = " ".join(markdown(function).split("\n\n")[0].split())
            lines.append(f"- `{call}`: {said}")
    return "\n\nMethods and properties:\n\n" + "\n".join(lines) if lines else ""


def entry(name, item):
    """Return the section of one name."""
    call = name if name.endswith("Warning") else name + signature(item)
    shown = textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False)
    own = methods(item) if inspect.isclass(item) else ""
    return f"### {name}\n\n```text\n{shown}\n```\n\n{markdown(item)}{own}\n"


def page():
    """Return the whole reference."""
    items = {name: getattr(skgraph, name) for name in {*skgraph.__all__} - {"hookimpl", "testing"}}
    items |= {name: getattr(testing, name) for name in testing.__all__}
    groups = {title: [] for title in GROUPS.values()}
    for name in sorted(items, key=lambda name: (name.casefold(), name)):
        groups[GROUPS[items[name].__module__.split(".")[1]]].append(name)
    # Of two titles that differ only in case, the later has -1 in its anchor.
    anchors = {
        name: name.lower() + "-1" * (name.islower() and name.title() in items) for name in items
    }
    index = [
        f"| {title} | {', '.join(f'[`{name}`](#{anchors[name]})' for name in names)} |"
        for title, names in groups.items()
    ]
    parts = [OPENING, "\n".join(["| topic | names |", "|---|---|", *index, ""])]
    for title, names in groups.items():
        parts += [f"## {title}\n", *(entry(name, items[name]) for name in names)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
