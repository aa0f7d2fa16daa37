AWSTemplateFormatVersion: "2010-09-09"
Description: A bucket whose uploads fire an oa trigger.

Parameters:
  TriggerFunctionArn:
    Type: String
    Description: The output of that name of the oa stack.
  Team:
    Type: String
    AllowedPattern: "[A-Za-z0-9][A-Za-z0-9_-]{0,63}"

Resources:
  Inbox:
    Type: AWS::S3::Bucket
    Properties:
      NotificationConfiguration:
        EventBridgeConfiguration: {EventBridgeEnabled: true}

  # S3 sends its events to the account's default bus.
  Uploads:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket:
            name: [!Ref Inbox]
      Targets:
        - Id: oa
          Arn: !Ref TriggerFunctionArn
          InputTransformer:
            InputTemplate: !Sub '{"team": "${Team}", "trigger": "upload", "event": <aws.events.event.json>}'

  MayInvoke:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref TriggerFunctionArn
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Uploads.Arn

Outputs:
  Bucket:
    Value: !Ref Inbox
