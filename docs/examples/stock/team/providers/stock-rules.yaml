# Served by plugins/stock-rules.ts, which follows rules and is no LLM.
name: stock-rules
kind: stock-rules
models:
  - {id: rules, prices: {input: 0, output: 0}}
