"""Matches the invoices in /work/inputs with the payments there, and writes the rows to /work/matches.jsonl."""

import csv
import json
import re
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from pypdf import PdfReader

INPUTS = Path("/work/inputs")


def fields_of(invoice: Path) -> list[str]:
    text = "\n".join(page.extract_text() for page in PdfReader(invoice).pages)
    found = {name: re.search(rf"{name}: \$?(.+)", text) for name in ("Invoice", "Supplier", "Total")}
    return [it[1].strip() if it else sys.exit(f"{invoice.name} has no {name}") for name, it in found.items()]


paid: defaultdict[str, Decimal] = defaultdict(Decimal)
for payments in INPUTS.glob("*.csv"):
    for payment in csv.DictReader(payments.read_text().splitlines()):
        paid[payment["invoice"]] += Decimal(payment["paid"])

with open("/work/matches.jsonl", "w") as matches:
    for number, supplier, written in map(fields_of, sorted(INPUTS.glob("*.pdf"))):
        total = Decimal(written.replace(",", ""))
        print(json.dumps([number, supplier, str(total), str(paid[number])]), file=matches)
        if total != paid[number]:
            print(f"{number}: ${total - paid[number]} is owed to {supplier}")
