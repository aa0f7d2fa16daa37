name: support
description: Helps a customer with their orders, and refunds those that went wrong
instructions: |
  Look up the customer's orders. If it is not clear which one they mean, ask. Refund it in full, to their
  card unless they prefer store credit. Remember any standing wish of theirs.
model: offline/rules
ask_user: true
memory: user
apis:
  - name: shop
    allow: [listOrders, refundOrder]
    ask: [{tool: refundOrder, when: {amount: {gt: 100}}}]
