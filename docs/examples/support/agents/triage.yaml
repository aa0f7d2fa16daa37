name: triage
description: Routes a customer's message to the right specialist and rates its urgency
instructions: |
  Load the routing skill. Ask `decide` for the route and the urgency, then delegate the customer's
  message to the agent of that route. Answer with the route, the urgency and that agent's reply.
model: offline/rules
skills: [routing]
decide: true
delegation: listed
delegates: [billing, technical]
