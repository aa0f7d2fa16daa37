name: asks which order
agent: support
user: customer
input: My order came broken.
tools:
  - tool: shop__listOrders
    result:
      orders:
        - {id: 1041, item: teapot, total: 24, refunded: 0}
        - {id: 1042, item: armchair, total: 180, refunded: 0}
  - {tool: ask_user, result: The teapot}
  - {tool: shop__refundOrder, arguments: {id: 1041}, result: {refunded: 24}}
expect:
  contains: refunded $24
  calls:
    - ask_user
    - {tool: shop__refundOrder, arguments: {id: 1041, amount: 24, to: card}}
