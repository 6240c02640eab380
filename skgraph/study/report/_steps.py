"""The configuration and commands that carry out a recommendation. They hold no patient's value."""

import json
import os
import posixpath
import re
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from ...registry import components, make, parse_spec, split
from ...releases import PUBLIC
from ..plan import FOLLOW_UP
from ._decision import ROWS

CONFIG = "recommended.toml"
# Each method that was tried has a file: a release's configuration, or a private model's commands.
CONFIG_PATTERNS = ("tried-*.toml", "tried-*.txt")
_LEDGER = "ledger.sqlite"
# The study's flags that skgraph analyse does not take, and that private answers do not need.
_NOT_FOR_ANSWERS = ("--groups=", "--lists=", "--codes=", "--ontology=", "--keep-censoring")
# The flags that a fit on the released table needs as the study did.
_REPEATED = ("--keep", "--real-values=")
# A study of a DataFrame knows no file, so these stand in.
_STAND_IN = {"name": "registry.csv", "outcome": {"time": "time", "event": "event"}}
_STAND_IN |= {"out": "study", "back": ".."}
# The cohort's budget of delta: room for ten spendings at the methods' default of 1e-6. Beside local
# noise the ledger needs ten times as much. Both are rules of thumb.
_DELTA, _DELTA_BESIDE_NOISE = 1e-5, 1e-4
_ENDS = ("time", "event", "entry")
# Those parameters of k-anonymity that need a sensitive column.
_BOUNDS = ("l_diversity", "t_closeness")
# How many steps up to the horizon are suggested for rounding times; a rule of thumb.
_TIME_STEPS = 8


def seen_from(folder: Path, file: dict[str, Any]) -> dict[str, Any]:
    """Return a file's description, with the paths that a configuration in `folder` needs."""
    paths = {"out": folder.as_posix(), "back": _from(folder, Path())}
    if "dictionary" in file:
        paths["dictionary_from_out"] = _from(folder, Path(file["dictionary"]))
    return file | paths


def _from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, another drive has no relative path.
        return path.resolve().as_posix()


class Steps:
    """What to run for each purpose of a study."""

    def __init__(self, settings: dict[str, Any], chosen: pd.DataFrame) -> None:
        self.settings = settings
        self.file: dict[str, Any] = _STAND_IN | settings.get("file", {})
        self.is_ready = "outcome" in settings.get("file", ())
        self.flags = self.file.get("flags", ["--time=time", "--event=event"])
        self.dictionary = self.file.get("dictionary", "dictionary.csv")
        self.cohort = self.file["name"].replace("\\", "/").rpartition("/")[2].partition(".")[0]
        chosen = chosen[chosen["qualifies"]]
        self.rows_setting = next(iter(chosen["setting"][chosen["purpose"] == ROWS]), None)
        # One budget holds every purpose. Beside local noise, the ledger counts the others twice.
        spent = chosen[chosen["kind"] != "classes"].drop_duplicates("setting")
        is_noise = spent["kind"] == "noise"
        twice = spent["strength"][~is_noise & is_noise.any()]
        self.budget = float(f"{spent['strength'].sum() + twice.sum():.12g}")
        self.delta = _DELTA_BESIDE_NOISE if len(twice) else _DELTA
        self._spent = dict(zip(spent["purpose"], spent["strength"], strict=True))

    def budget_text(self) -> str:
        """Say what the budget adds up, if it is more than one command spends."""
        if len(self._spent) < 2:
            return ""
        parts = " and ".join(f"{own:g} for {purpose}" for purpose, own in self._spent.items())
        twice = " Local noise makes the ledger count the others twice."
        return (
            f"Epsilons add up, so the budget of {self.budget:g} has room for all that is "
            f"recommended: {parts}.{twice if self.delta == _DELTA_BESIDE_NOISE else ''} If you "
            "need only one of them, lower the budget to its epsilon."
        )

    def config_name(self, row: Any) -> str:
        """Return the name of the file for a row's method."""
        methods = [*self.settings["methods"]]
        stems = [re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] for name in methods]
        place = methods.index(row.privacy)
        stem = stems[place] if stems.count(stems[place]) == 1 else f"{stems[place]}-{place + 1}"
        return f"tried-{stem}.{'txt' if row.kind == 'model' else 'toml'}"

    def commands(self, row: Any) -> list[str]:
        """Return the commands for one row of the recommendation, or for a method's best."""
        if row.kind == "answers":
            commands = self._charged(row, "analyse", self._answers(row), "answers")
        elif row.kind == "model":
            commands = self._charged(row, "fit", self._private_fit(row), "model.skops")
        else:
            commands = self._release(row)
        return [shlex.join(["skgraph", *command]) for command in commands]

    def _budget_for(self, row: Any) -> float:
        """Return the cohort's one budget, raised only for a level that alone exceeds it."""
        return max(self.budget, float(row.strength))

    def _level_chosen(self, row: Any) -> str:
        return "in-advance" if self.settings.get("epsilon") == row.level else "from-data"

    def _charged(self, row: Any, command: str, flags: list[str], out: str) -> list[list[str]]:
        """Return what sets the cohort's budget, and a command that spends from it."""
        cohort = ["--cohort", self.cohort]
        budget = ["--budget", f"{self._budget_for(row):.12g}", "--delta", f"{self.delta:g}"]
        asked = self.settings["answers"] if row.kind == "answers" else self.settings
        names = [_listed(name) for name in asked["features"]]
        spend = [command, self.file["name"], *flags, f"--features={','.join(names)}"]
        spend += [f"--dictionary={self.dictionary}", f"--level-chosen={self._level_chosen(row)}"]
        spend += ["--ledger", _LEDGER, *cohort, "--out", out]
        return [["ledger", _LEDGER, *cohort, *budget], spend]

    def _answers(self, row: Any) -> list[str]:
        asked = self.settings["answers"]
        flags = [flag for flag in self.flags if not flag.startswith(_NOT_FOR_ANSWERS)]
        if asked["by"] is not None:
            flags.append(f"--by={asked['by']}")
        flags += [f"--reference={name}={value}" for name, value in asked["reference"].items()]
        times = ",".join(f"{time:.12g}" for time in asked["times"])
        return [*flags, f"--times={times}", f"--epsilon={row.level:.12g}"]

    def _private_fit(self, row: Any) -> list[str]:
        params = "".join(f":{key}={value}" for key, value in self._params(row).items())
        return [*self.flags, self._horizon(), "--model", row.privacy + params]

    def _release(self, row: Any) -> list[list[str]]:
        is_shared = row.setting == self.rows_setting
        config = CONFIG if is_shared else self.config_name(row)
        out = "release" if is_shared or self.rows_setting is None else "release-for-model"
        if row.misleads:
            out = "development-copy"
        release = ["release", self.file["name"], "--config", f"{self.file['out']}/{config}"]
        commands = [[*release, "--dry-run"], [*release, "--out", out, "--new-ledger"]]
        if row.purpose != ROWS:
            commands.append(self._fit_to_release(row, f"{out}/{PUBLIC}"))
        return commands

    def _fit_to_release(self, row: Any, folder: str) -> list[str]:
        """Return the fit of a model to a synthetic cohort, whose status is 0, 1 or 2."""
        outcome = self.file["outcome"]
        fit = ["fit", f"{folder}/table.csv"]
        fit += [f"--{key}={outcome[key]}" for key in _ENDS if key in outcome]
        if outcome.get("competing_values"):
            fit += ["--event-values=1", "--competing-values=2"]
        fit += [self._horizon(), "--dictionary", f"{folder}/dictionary.csv"]
        model = self.settings.get("meant", {}).get(row.model, row.model)
        fit += ["--model", self._with_views(model)]
        fit += [flag for flag in self.flags if flag.startswith(_REPEATED)]
        return [*fit, "--out", "model.skops"]

    def _with_views(self, model: str) -> str:
        """Return a model's name with the study's views, if its first step was given those."""
        views = self.settings.get("views")
        name = re.split("[:+]", model)[0]
        if not views or name not in set(components()["name"]):
            return model
        first = parse_spec(split(model, r"\+")[0])
        if make(first, None).get_params().get("views", ...) is not None:
            return model
        lists = ",".join(f"[{','.join(map(_quoted, view))}]" for view in views)
        return f"{name}:views=[{lists}]{model.removeprefix(name)}"

    def configuration(self, row: Any) -> str:
        """Return the release's configuration, with paths from the study's folder."""
        outcome, back = self.file["outcome"], self.file["back"]
        horizon = self.settings["horizon"]
        top: dict[str, Any] = {"cohort": self.cohort}
        top["ledger"] = f"{back}/{_LEDGER}".removeprefix("./")
        if row.kind != "classes":
            top |= {"budget": self._budget_for(row), "delta_budget": self.delta}
        if row.kind != "classes" or "dictionary" in self.file:
            unplaced = posixpath.join(back, self.dictionary)
            top["dictionary"] = self.file.get("dictionary_from_out", unplaced)
        head = _toml_lines(top)
        if row.kind != "classes":
            head += self._remarks(row)

        times = _toml_lines(outcome | {"horizon": self.settings.get("horizons", horizon)})
        if row.kind != "synthetic" and "entry" not in outcome:
            times += (
                "# An exact time can identify a patient. These round and cap the times:\n"
                f"# time_step = {horizon / _TIME_STEPS:g}\n# max_time = {FOLLOW_UP * horizon:g}\n"
            )
        method = _toml_lines({"name": row.privacy.partition(":")[0], **self._params(row)})
        if self.unwritten(row):
            method += f"# Add what the study was given for: {', '.join(self.unwritten(row))}.\n"
        sections = {
            "roles": _toml_lines(self._roles(row)),
            "outcome": times,
            "reading": _toml_lines(self.file.get("reading", {})),
            "method": method,
        }
        titled = [f"[{title}]\n{lines}" for title, lines in sections.items() if lines]
        return "\n".join([head, *titled])

    def _remarks(self, row: Any) -> str:
        """Return how the level was chosen, and what to know of the budget."""
        text = (
            '# The public record repeats this. Write "in-advance" only if this very epsilon was\n'
            "# fixed before any study of these patients.\n"
            f'level_chosen = "{self._level_chosen(row)}"\n'
            "# The budget is the cohort's total epsilon, and must equal any that the ledger has.\n"
            "# If it is spent, this release needs a larger one, which protects the patients less.\n"
            "# If your policy allows that, raise it here and with skgraph ledger --budget.\n"
        )
        if 0 < self.budget < row.strength:
            text += "# This one takes more than the recommendation does: choose one or the other.\n"
        return text

    def _roles(self, row: Any) -> dict[str, list[str]]:
        outcome, features = self.file["outcome"], self.settings["features"]
        ends = [outcome[key] for key in _ENDS if key in outcome]
        identifiers = self.file.get("identifiers", [])
        used = {*features, *ends, *identifiers}
        roles = {
            "identifier": identifiers,
            "drop": [name for name in self.file.get("columns", ()) if name not in used],
            "protected": features,
        }
        if row.kind == "synthetic":
            roles["protected"] = features + ends
        elif self._params(row).keys() & _BOUNDS:
            roles["sensitive"] = ends
        else:
            roles["unprotected"] = ends
        return {role: names for role, names in roles.items() if names}

    def unwritten(self, row: Any) -> list[str]:
        """Return the parameters that the user must add, since the study did not record them."""
        return [name for name, value in self._given(row).items() if value is None]

    def _given(self, row: Any) -> dict[str, Any]:
        variants = self.settings["methods"][row.privacy]["variants"]
        return variants.get(row.model if row.kind == "model" else "", {})

    def _params(self, row: Any) -> dict[str, Any]:
        given = {name: value for name, value in self._given(row).items() if value is not None}
        parameter = self.settings["parameters"][row.privacy]
        if not parameter:
            return given
        return {parameter: int(row.level) if row.level % 1 == 0 else row.level, **given}

    def _horizon(self) -> str:
        times = self.settings.get("horizons", [self.settings["horizon"]])
        return "--horizon=" + ",".join(f"{time:g}" for time in times)


def _listed(name: str) -> str:
    """Write a name for a flag's list, which is read as a line of CSV."""
    return '"' + name.replace('"', '""') + '"' if re.search('[,"]', name) else name


def _quoted(name: str) -> str:
    """Write a name for a model's parameter, where it must not pass for a number."""
    return f"'{name}'" if '"' in name else f'"{name}"'


def _toml_lines(keys: dict[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(own)}" for key, own in value.items()) + "}"
    # For text, numbers and lists of them, JSON is TOML.
    return json.dumps(value, ensure_ascii=False)
