"""How well an embedder travels: trained on eICU's measurements, and tested on PhysioNet 2012.

It gets no outcome at either site. Each logistic model learns from set a, and is scored on set b.
Name parts to run only those, as in ``travel.py shared``.
"""

import functools
import sys
import warnings

import pandas as pd
from cohorts import data
from common import markdown
from vectors import read_eicu

import skgraph as sg

SIZES = [100, 400]
# PhysioNet's names, and eICU's for the same thing. They come from what each set says that its codes
# mean, and no score had a say. eICU's blood pressures are from a line or a cuff alike.
VITALS = {
    "DiasABP": "dbp",
    "FiO2": "fio2",
    "HR": "hr",
    "MAP": "map",
    "NIDiasABP": "dbp",
    "NIMAP": "map",
    "NISysABP": "sbp",
    "RespRate": "resp",
    "SaO2": "o2sat",
    "SysABP": "sbp",
    "Temp": "temp",
    "Urine": "urine",
}
LABS = {
    "ALP": "alp",
    "ALT": "alt",
    "AST": "ast",
    "Albumin": "alb",
    "BUN": "bun",
    "Bilirubin": "bili",
    "Creatinine": "crea",
    "Glucose": "glu",
    "HCO3": "bicar",
    "K": "k",
    "Lactate": "lact",
    "Mg": "mg",
    "Na": "na",
    "PaCO2": "pco2",
    "PaO2": "po2",
    "Platelets": "plt",
    "TroponinT": "tnt",
    "WBC": "wbc",
    "pH": "ph",
}
# eICU lacks these tests. At the bedside it lacks GCS, MechVent, Height and Weight.
OTHER_LABS = ["Cholesterol", "HCT", "TroponinI"]


@functools.cache
def embedder(epochs=None):
    """Return the default embedder of eICU's first day of measurements."""
    measurements = pd.read_parquet(data("ehr", "eicu-demo", "measurements.parquet"))
    return sg.embed(sg.Histories(read_eicu().patients, measurements), epochs=epochs).model


def physionet(only_shared=False):
    """Return PhysioNet in eICU's names and units, with set b held out."""
    folder = data("ehr", "physionet2012")
    histories = sg.read_events(folder / "events.parquet", folder / "patients.csv")
    patients, events = histories.patients, histories.events
    code = events["code"].astype(str)
    events = events.assign(
        code=code.replace(VITALS | LABS),
        kind=code.isin([*LABS, *OTHER_LABS]).map({True: "lab", False: "vital"}),
        # A fraction here, and a percentage in eICU. The other units agree.
        value=events["value"].mask(code == "FiO2", 100 * events["value"]),
    )
    if only_shared:
        events = events[code.isin(VITALS | LABS)]
    split = patients["set"].map({"a": "train", "b": "held_out"})
    return sg.Histories(patients.assign(split=split), events)


def report(histories, model, epochs=None):
    """Print what the embedder knows, its AUROCs and leads, and the verdicts."""
    result = sg.evaluate(histories, outcome="died", n_labels=SIZES, model=model, epochs=epochs)
    print(*result.model_notes, markdown(result.curve), *result.verdicts(), sep="\n", flush=True)


def travelled():
    """Compare it with embedders of all PhysioNet's measurements, trained and untrained."""
    report(physionet(), embedder())


def shared():
    """Give every model only the measurements that both sites have."""
    report(physionet(only_shared=True), embedder(), epochs=0)


def untrained():
    """Bring an embedder that has eICU's codes and percentiles, but no training."""
    report(physionet(), embedder(0), epochs=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for name in sys.argv[1:] or ["travelled", "shared", "untrained"]:
        print(f"\n{name}")
        globals()[name]()
