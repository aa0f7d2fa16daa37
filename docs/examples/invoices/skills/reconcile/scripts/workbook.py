"""Writes /work/outputs/reconciliation.xlsx from the rows that match.py has left."""

import json
from decimal import Decimal
from pathlib import Path

from openpyxl import Workbook

book = Workbook()
sheet = book.active
sheet.append(["Invoice", "Supplier", "Total", "Paid", "Owed"])
for number, supplier, *amounts in map(json.loads, Path("/work/matches.jsonl").read_text().splitlines()):
    total, paid = map(Decimal, amounts)
    sheet.append([number, supplier, total, paid, total - paid])
    # A supplier wrote these, and one that starts with = must not become a formula.
    for cell in sheet[sheet.max_row][:2]:
        cell.data_type = "s"
book.save("/work/outputs/reconciliation.xlsx")
print(f"Wrote {sheet.max_row - 1} invoices.")
