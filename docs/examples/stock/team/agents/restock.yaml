name: restock
description: Reorders the items that are running out in the stockroom
instructions: Find what is low in stock, order as many as are missing, and say what you ordered.
model: stock-rules/rules
mcp_servers:
  - name: stock
    allow: [low_stock, reorder]
    ask: [{tool: reorder, when: {quantity: {gt: 100}}}]
