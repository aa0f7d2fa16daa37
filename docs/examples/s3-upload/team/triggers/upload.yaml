name: upload
agent: intake
input: >-
  s3://{{event.detail.bucket.name}}/{{event.detail.object.key}}
  ({{event.detail.object.size}} bytes) was uploaded at {{event.time}}.
