"""Generated stays in intensive care, whose values alone show how ill a patient is."""

import numpy as np
import pandas as pd

import skgraph as sg

START = pd.Timestamp("2020-01-01")


def stays(n_patients=60, hours=24, seed=0):
    """Four signs drift with the illness, and four are noise. Everyone has the same codes."""
    rng = np.random.default_rng(seed)
    illness = rng.normal(size=n_patients)
    patient, hour, sign = np.indices((n_patients, hours, 8)).reshape(3, -1)
    value = 100 + 10 * ((sign < 4) * illness[patient] + rng.normal(size=len(sign)))
    events = pd.DataFrame(
        {
            "patient_id": patient,
            "time": START + pd.to_timedelta(hour + 1, "h"),
            "kind": "lab",
            "code": np.array(list("abcdefgh"))[sign],
            "value": value,
            "unit": "mg/dL",
        }
    )
    patients = pd.DataFrame(
        {
            "patient_id": range(n_patients),
            "sex": rng.choice(["F", "M"], n_patients),
            "age": rng.integers(30, 90, n_patients),
            "index_time": START + pd.Timedelta(hours=hours),
            "died": (illness + 0.4 * rng.normal(size=n_patients) > 0.4).astype(int),
        }
    )
    return sg.Histories(patients, events[rng.random(len(events)) < 0.7])


def write_shards(histories, folder, splits):
    """Write the patients in turn to a MEDS shard of each of the splits."""
    for i, split in enumerate(splits):
        part = histories[i :: len(splits)]
        events = part.events.rename(columns={"value": "numeric_value"}).drop(columns="kind")
        births = part.patients[["patient_id"]].assign(time=pd.Timestamp("1950"), code="MEDS_BIRTH")
        table = pd.concat([births, events]).rename(columns={"patient_id": "subject_id"})
        (folder / "data" / split).mkdir(parents=True, exist_ok=True)
        table.astype({"code": str}).to_parquet(folder / "data" / split / f"{i}.parquet")
    return folder


SMALL = "gki:hidden_size=8:n_landmarks=6"
