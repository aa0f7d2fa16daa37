name: technical
description: Helps with errors, outages, sign-in and slow pages
instructions: Load the troubleshooting guide, and answer the customer in a few sentences that keep to it.
model: offline/rules
skills: [troubleshooting]
