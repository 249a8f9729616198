"""Adds up one column of a CSV file: total.py FILE COLUMN."""

import csv
import sys
from decimal import Decimal
from pathlib import Path

file, column = sys.argv[1:]
with Path(file).open(encoding="utf-8-sig", newline="") as rows:
    total = sum(Decimal(row[column]) for row in csv.DictReader(rows))
Path("total.txt").write_text(f"{total}\n")
print(total)
