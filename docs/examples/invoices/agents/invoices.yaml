name: invoices
description: Checks suppliers' invoices against the payments made, and hands over a workbook
instructions: Reconcile the attached invoices with the attached payments, as the reconcile skill says.
model: offline/rules
workspace: true
skills: [reconcile]
# Only the script that reads the invoices runs unasked.
ask:
  - {tool: bash, when: {command: {not: [python3 /skills/reconcile/scripts/match.py]}}}
