name: March has two invoices that are not paid in full
agent: invoices
input: Reconcile March.
attachments: [../march/A-101.pdf, ../march/B-202.pdf, ../march/C-303.pdf, ../march/payments.csv]
expect:
  contains: ["B-202: $180.50", "C-303: $95.00"]
