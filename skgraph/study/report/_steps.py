"""The configuration and commands that carry out a recommendation. They hold no patient's value."""

import json
import shlex
from typing import Any

import pandas as pd

from ._decision import ROWS

CONFIG = "recommended.toml"
# The flags that a fit on the released table needs as the study did.
_REPEATED = ("--keep", "--real-values=")
# A study in Python knows no file, so these stand in.
_STAND_IN = {"name": "registry.csv", "outcome": {"time": "time", "event": "event"}}


class Steps:
    """What to run for each purpose of a study."""

    def __init__(self, settings: dict[str, Any], chosen: pd.DataFrame) -> None:
        self.settings, self.file = settings, _STAND_IN | settings.get("file", {})
        self.is_ready = "outcome" in settings.get("file", ())
        self.dictionary = self.file.get("dictionary") or "dictionary.csv"
        self.cohort = self.file["name"].replace("\\", "/").rpartition("/")[2].partition(".")[0]
        # One budget holds both purposes. Beside local noise, the ledger counts the others twice.
        spent = chosen[chosen["qualifies"] & (chosen["kind"] != "classes")].drop_duplicates(
            "setting"
        )
        twice = (spent["kind"] != "noise") & (spent["kind"] == "noise").any()
        self.budget = float(f"{(spent['strength'] * (1 + twice)).sum():.12g}")
        self.delta = 1e-4 if twice.any() else 1e-5

    def commands(self, row: Any) -> list[str]:
        """Return the commands for one row of the recommendation."""
        file, out = self.file["name"], self.file.get("out", "study")
        if row.kind == "model":
            budget = [
                "--cohort",
                self.cohort,
                "--budget",
                f"{self.budget:.12g}",
                "--delta",
                f"{self.delta:g}",
            ]
            params = "".join(f":{key}={value}" for key, value in self._params(row).items())
            fit = ["fit", file, *self._flags(), "--model", row.privacy + params]
            fit += ["--ledger", "ledger.sqlite", "--cohort", self.cohort, "--out", "model.skops"]
            return _lines(["ledger", "ledger.sqlite", *budget], fit)
        release = ["release", file, "--config", f"{out}/{CONFIG}"]
        commands = [[*release, "--dry-run"], [*release, "--out", "release", "--new-ledger"]]
        if row.purpose != ROWS:
            ends = [f"--{key}={self.file['outcome'][key]}" for key in ("time", "event")]
            ends += self._statuses(row)
            fit = [
                "fit",
                "release/public/table.csv",
                *ends,
                self._horizon(),
            ]
            fit += ["--dictionary", "release/public/dictionary.csv", "--model", row.model]
            fit += [flag for flag in self.file.get("flags", ()) if flag.startswith(_REPEATED)]
            commands.append([*fit, "--out", "model.skops"])
        return _lines(*commands)

    def configuration(self, row: Any) -> str:
        """Return the release's configuration, with paths from the study's folder."""
        outcome, features = self.file["outcome"], self.settings["features"]
        ends = [outcome[key] for key in ("time", "event", "entry") if key in outcome]
        back, horizon = self.file.get("back", ".."), self.settings["horizon"]
        identifiers = self.file.get("identifiers", [])
        top: dict[str, Any] = {
            "cohort": self.cohort,
            "ledger": f"{back}/ledger.sqlite".removeprefix("./"),
        }
        if row.kind != "classes":
            top |= {"budget": self.budget, "delta_budget": self.delta}
        if row.kind != "classes" or self.file.get("dictionary"):
            top["dictionary"] = self.file.get("dictionary_from_out", f"{back}/{self.dictionary}")
        is_bounded = bool(self._params(row).keys() & {"l_diversity", "t_closeness"})
        roles = {
            "identifier": identifiers,
            "drop": [
                n for n in self.file.get("columns", ()) if n not in {*features, *ends, *identifiers}
            ],
            "protected": features + ends * (row.kind == "synthetic"),
            "sensitive" if is_bounded else "unprotected": ends * (row.kind != "synthetic"),
        }
        sections = {
            "": top,
            "[roles]\n": {role: names for role, names in roles.items() if names},
            "[outcome]\n": outcome | {"horizon": self.settings.get("horizons", horizon)},
            "[reading]\n": self.file.get("reading", {}),
            "[method]\n": {"name": row.privacy.partition(":")[0], **self._params(row)},
        }
        remarks = {}
        if row.kind != "synthetic" and "entry" not in outcome:
            remarks["[outcome]\n"] = (
                "# An exact time can identify a patient. These round and cap the times:\n"
                f"# time_step = {horizon / 8:g}\n# max_time = {2 * horizon:g}\n"
            )
        if unwritten := self.unwritten(row):
            remarks["[method]\n"] = f"# Add what the study was given for: {', '.join(unwritten)}.\n"
        return "\n".join(
            title
            + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())
            + remarks.get(title, "")
            for title, keys in sections.items()
            if keys
        )

    def unwritten(self, row: Any) -> list[str]:
        """Return the parameters that the user must add, since the study did not record them."""
        return [name for name, value in self._given(row).items() if value is None]

    def _given(self, row: Any) -> dict[str, Any]:
        variants = self.settings.get("methods", {}).get(row.privacy, {}).get("variants", {})
        return variants.get(row.model if row.kind == "model" else "", {})

    def _params(self, row: Any) -> dict[str, Any]:
        given = {name: value for name, value in self._given(row).items() if value is not None}
        if not (parameter := self.settings["parameters"][row.privacy]):
            return given
        return {parameter: int(row.level) if row.level % 1 == 0 else row.level, **given}

    def _statuses(self, row: Any) -> list[str]:
        """Return the flags that read the released outcome. A synthetic one is 0, 1 or 2."""
        if row.kind == "synthetic":
            has_competing = self.file["outcome"].get("competing_values")
            return ["--event-values=1", "--competing-values=2"] if has_competing else []
        names = ("--event-values=", "--competing-values=", "--entry=")
        return [flag for flag in self.file.get("flags", ()) if flag.startswith(names)]

    def _horizon(self) -> str:
        times = self.settings.get("horizons", [self.settings["horizon"]])
        return "--horizon=" + ",".join(f"{time:g}" for time in times)

    def _flags(self) -> list[str]:
        names = (f'"{name}"' if "," in name else name for name in self.settings["features"])
        return [
            *self.file.get("flags", ["--time=time", "--event=event"]),
            self._horizon(),
            f"--features={','.join(names)}",
            f"--dictionary={self.dictionary}",
        ]


def _lines(*commands: list[str]) -> list[str]:
    return [shlex.join(["skgraph", *command]) for command in commands]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(own)}" for key, own in value.items()) + "}"
    # For text, numbers and lists of them, JSON is TOML.
    return json.dumps(value, ensure_ascii=False)
