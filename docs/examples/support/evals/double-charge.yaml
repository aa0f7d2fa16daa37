name: a double charge goes to billing
agent: triage
input: I was charged twice and need a refund
expect:
  contains: "Route: billing"
  calls: [{tool: delegate, arguments: {agent: billing}}]
  never_calls: [{tool: delegate, arguments: {agent: technical}}]
