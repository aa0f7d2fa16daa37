name: new-issue
agent: issue-triage
webhook_secret: {env: GITHUB_WEBHOOK_SECRET}
when:
  headers.x-github-event: [issues]
  action: [opened, reopened]
# A reopened issue continues the conversation that it began.
thread: "{{event.repository.full_name}}#{{event.issue.number}}"
input: |
  Issue {{event.issue.number}} of {{event.repository.full_name}} was {{event.action}}.
  Title: {{event.issue.title}}

  {{event.issue.body}}
