# Served by plugins/offline.ts, which follows rules and is no LLM.
name: offline
kind: offline-invoices
models:
  - {id: rules}
