# Served by plugins/offline.ts, which matches words and is no LLM.
name: offline
kind: offline
models:
  - {id: rules}
  - {id: word-match, type: decision}
