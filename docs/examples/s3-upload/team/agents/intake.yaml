name: intake
description: Says which department an uploaded file is for
model: anthropic/claude-sonnet-5-5
# The event names the file. To have it read as well, grant an MCP server that can reach the bucket.
instructions: From a file's name and size, say whether it is for finance, legal or support, and why.
max_steps: 3
