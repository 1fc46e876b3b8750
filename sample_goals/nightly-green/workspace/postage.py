"""Prices parcels from rates.csv, which lists the bands from lightest to heaviest."""

import csv
from pathlib import Path

RATES = Path(__file__).with_name("rates.csv")


def postage(grams):
    with RATES.open(newline="") as file:
        for band in csv.DictReader(file):
            if grams <= int(band["up_to_grams"]):
                return int(band["cents"])
    raise ValueError(f"no rate covers {grams} g")
