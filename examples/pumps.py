"""The power that pumps draw, which follows a power law of their speed."""

import numpy as np
import pyarrow as pa


def readings(rows: int, seed: int = 0) -> pa.Table:
    """kilowatts = 2e-9 * rpm^2.9 * density, with a factor for each make, and noise."""
    random = np.random.default_rng(seed)
    rpm, density = random.uniform(600, 3000, rows).round(), random.uniform(0.8, 1.3, rows).round(3)
    make = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    kilowatts = 2e-9 * rpm**2.9 * density * np.array([1, 1.15, 0.9])[make] + random.normal(0, 0.4, rows)
    makes = np.array(["arden", "brook", "calder"])[make]
    return pa.table({"rpm": rpm, "density": density, "make": makes, "kilowatts": kilowatts.round(3)})
