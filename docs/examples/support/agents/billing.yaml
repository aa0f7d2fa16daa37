name: billing
description: Answers questions about charges, refunds, invoices and plans
instructions: Load the billing policy, and answer the customer in a few sentences that keep to it.
model: offline/rules
skills: [billing-policy]
