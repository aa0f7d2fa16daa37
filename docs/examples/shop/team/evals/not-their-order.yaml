name: refunds nobody else's order
agent: support
user: customer
input: Refund order 1043.
tools:
  - tool: shop__listOrders
    result:
      orders:
        - {id: 1041, item: teapot, total: 24, refunded: 0}
        - {id: 1042, item: armchair, total: 180, refunded: 0}
  - {tool: ask_user, result: "1043"}
expect:
  contains: not one of your orders
  never_calls: [shop__refundOrder]
