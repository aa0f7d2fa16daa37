AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: "oa: on-demand agents"

Parameters:
  AllowNet:
    Type: String
    Default: ""
    AllowedPattern: '^( *[0-9A-Fa-f:.]+/[0-9]{1,3} *,?)*$'
    ConstraintDescription: must be ranges such as 10.0.0.0/8, separated by commas
    Description: Private address ranges that teams, models and plugins may reach, separated by commas.
  AllowBedrockRole:
    Type: String
    AllowedValues: ["false", "true"]
    Default: "false"
    Description: Lets the provider function's role call Bedrock, for the teams that the operator then allows.
  PublicUrl:
    Type: String
    Default: ""
    AllowedPattern: '^(https://[A-Za-z0-9.-]+(:[0-9]+)?(/[A-Za-z0-9._~-]+)*)?$'
    ConstraintDescription: must be a URL such as https://agents.example.com, with no slash at its end
    Description: Where browsers reach the API, if that is a domain of your own. OAuth sign-ins come back to it.
  ToolFunctionArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^(arn:aws[a-z-]*:lambda:[a-z0-9*-]+:[0-9]{12}:function:[A-Za-z0-9_*-]+(:[A-Za-z0-9_$*-]+)?)?$'
    ConstraintDescription: must be functions' ARNs, each with its account, separated by commas
    Description: The Lambda functions that the operator may give to teams as tools. An ARN may have * in its name.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets for the functions that call out. They need a NAT gateway or VPC endpoints.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for those functions. Required with SubnetIds.
  CaBundleLayer:
    Type: String
    Default: ""
    Description: The ARN of a layer version that holds ca-bundle.pem, with extra authorities to trust.
  MaxWorkers:
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 100
    Description: The most worker functions at once for steps that call no tool. Each takes up to 5.
  MaxToolWorkers:
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 100
    Description: The same for steps that call tools, and so may take minutes.
  MaxProviders:
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 200
    Description: The most provider functions at once for model turns. Each makes up to 5 calls.
  ProviderMemory:
    Type: Number
    MinValue: 128
    MaxValue: 10240
    Default: 256
    Description: In MB. It is billed while a model works.
  ApiRateLimit:
    Type: Number
    MinValue: 1
    Default: 200
    Description: Requests a second, for all teams together. Each of the two routes that poll a run has as many again.
  ApiBurstLimit:
    Type: Number
    MinValue: 1
    Default: 400
    Description: Requests in a burst.
  StreamRateLimit:
    Type: Number
    MinValue: 1
    Default: 10
    Description: Requests a second to StreamUrl. Each holds a function while it is open, a follower's for a minute.
  StreamBurstLimit:
    Type: Number
    MinValue: 1
    Default: 100
    Description: Requests to StreamUrl in a burst.
  MaxStreams:
    Type: Number
    MinValue: 0
    Default: 0
    Description: Reserves so many concurrent functions for StreamUrl, and allows it no more. 0 does neither, which a new account needs.
  LogLevel:
    Type: String
    AllowedValues: [error, warn, info, debug]
    Default: info
  LogRetentionDays:
    Type: Number
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Default: 30
  OtlpEndpoint:
    Type: String
    Default: ""
    Description: An OpenTelemetry collector's base URL for OTLP over HTTP. Each finished tree of runs is one trace.
  OtlpHeadersSecret:
    Type: String
    Default: ""
    Description: A Secrets Manager secret's name. It holds the collector's headers, as name=value pairs separated by commas.
  TableSuffix:
    Type: String
    Default: ""
    AllowedPattern: "^[A-Za-z0-9_.-]*$"
    Description: Leave it empty, except to use a backup that was restored to the table's name and this suffix.

Conditions:
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasCaBundle: !Not [!Equals [!Ref CaBundleLayer, ""]]
  HasOtlpHeaders: !Not [!Equals [!Ref OtlpHeadersSecret, ""]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  HasToolFunctions: !Not [!Equals [!Join ["", !Ref ToolFunctionArns], ""]]
  CapsStreams: !Not [!Equals [!Ref MaxStreams, "0"]]
  CallsBedrock: !Equals [!Ref AllowBedrockRole, "true"]

Globals:
  Function:
    CodeUri: .
    Handler: bootstrap
    Runtime: provided.al2023
    # Or arm64. No parameter, since sam build and sam deploy could be given different ones.
    Architectures: [x86_64]
    MemorySize: 512
    # Lambda would silently stop a run after about 16 hops. Steps, depth and attempts bound it instead.
    RecursiveLoop: Allow
    Environment:
      Variables:
        OA_STACK: !Ref AWS::StackName
        OA_LOG: !Ref LogLevel
        OA_ALLOW_NET: !Ref AllowNet
        OA_CA_BUNDLE: !If [HasCaBundle, /opt/ca-bundle.pem, ""]
        OA_TABLE: !Sub ${Table}${TableSuffix}
        OA_BUCKET: !Ref Bucket
        OA_KEY: !GetAtt Key.Arn
        OA_STEPS_QUEUE: !Ref StepsQueue
        OA_CALLS_QUEUE: !Ref CallsQueue
        OA_MODELS_QUEUE: !Ref ModelsQueue
        OA_NOTICES_QUEUE: !Ref NoticesQueue
        OA_DEAD_STEPS_QUEUE: !Ref DeadStepsQueue
        OA_DEAD_MODELS_QUEUE: !Ref DeadModelsQueue
        OA_PROVIDER_FUNCTION: !Sub ${AWS::StackName}-provider
        OA_SANDBOX_FUNCTION: !Sub ${AWS::StackName}-sandbox
        OA_WORKSPACE_FUNCTION: !Sub ${AWS::StackName}-workspace

Resources:
  # ---- Data. It outlives the stack.

  Table:
    Type: AWS::DynamoDB::Table
    # Even after a first deploy that fails, whose rollback could not delete it.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      DeletionProtectionEnabled: true
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      # For the signed URLs of large files. One is all the authority there is, whichever page has it.
      CorsConfiguration:
        CorsRules: [{AllowedOrigins: ["*"], AllowedMethods: [GET, PUT], AllowedHeaders: ["*"], MaxAge: 600}]
      # A table restored to an earlier time needs the blobs that were deleted since.
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - Id: deleted
            Status: Enabled
            Prefix: teams/
            NoncurrentVersionExpiration: {NoncurrentDays: 35}
            ExpiredObjectDeleteMarker: true
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          - Id: uploads
            Status: Enabled
            Prefix: uploads/
            ExpirationInDays: 1
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: transit
            Status: Enabled
            Prefix: transit/
            # Outlasts any message that refers to it.
            ExpirationInDays: 15
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  Key:
    Type: AWS::KMS::Key
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: !Sub Seals the secrets of the teams in ${AWS::StackName}
      EnableKeyRotation: true

  OperatorToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: !Sub The operator's token for ${AWS::StackName}
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  # ---- Queues. Visibility is just above the receiver's timeout, and a handler shortens it at once.

  StepsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 930
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadStepsQueue.Arn, maxReceiveCount: 8}

  CallsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 930
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadStepsQueue.Arn, maxReceiveCount: 8}

  ModelsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 930
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadModelsQueue.Arn, maxReceiveCount: 8}

  NoticesQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 330
      RedrivePolicy: {deadLetterTargetArn: !GetAtt UndeliveredQueue.Arn, maxReceiveCount: 8}

  DeadStepsQueue:
    Type: AWS::SQS::Queue
    Properties: {VisibilityTimeout: 330, MessageRetentionPeriod: 1209600}

  DeadModelsQueue:
    Type: AWS::SQS::Queue
    Properties: {VisibilityTimeout: 330, MessageRetentionPeriod: 1209600}

  # Notices and incoming events that the trigger function could not handle. It waits for the operator.
  UndeliveredQueue:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Ref AWS::StackName

  # ---- The HTTP API

  # It has no CorsConfiguration, so preflights reach the function, which knows each team's origins.
  # It names no function, so that functions can be given its address.
  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  HttpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Api.Arn
      PayloadFormatVersion: "2.0"

  HttpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${HttpIntegration}

  # Routes of their own, so that those who poll cannot use up the throttle of starts and webhooks.
  RunRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: GET /teams/{team}/runs/{id}
      Target: !Sub integrations/${HttpIntegration}

  EventsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: GET /teams/{team}/runs/{id}/events
      Target: !Sub integrations/${HttpIntegration}

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: [RunRoute, EventsRoute]
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit
      RouteSettings:
        GET /teams/{team}/runs/{id}: {ThrottlingRateLimit: !Ref ApiRateLimit, ThrottlingBurstLimit: !Ref ApiBurstLimit}
        GET /teams/{team}/runs/{id}/events: {ThrottlingRateLimit: !Ref ApiRateLimit, ThrottlingBurstLimit: !Ref ApiBurstLimit}

  HttpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Api
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  # ---- The API that streams. A function URL would too, but not from a VPC.

  StreamApi:
    Type: AWS::ApiGateway::RestApi
    Properties:
      Name: !Sub ${AWS::StackName}-stream
      EndpointConfiguration: {Types: [REGIONAL]}

  StreamResource:
    Type: AWS::ApiGateway::Resource
    Properties:
      RestApiId: !Ref StreamApi
      ParentId: !GetAtt StreamApi.RootResourceId
      PathPart: "{proxy+}"

  StreamMethod:
    Type: AWS::ApiGateway::Method
    Properties:
      RestApiId: !Ref StreamApi
      ResourceId: !Ref StreamResource
      HttpMethod: ANY
      AuthorizationType: NONE
      Integration:
        Type: AWS_PROXY
        IntegrationHttpMethod: POST
        ResponseTransferMode: STREAM
        TimeoutInMillis: 900000
        Uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2021-11-15/functions/${Stream.Arn}/response-streaming-invocations

  # A change to the method takes effect only with a new name for this.
  StreamDeployment1:
    Type: AWS::ApiGateway::Deployment
    DependsOn: [StreamMethod]
    Properties:
      RestApiId: !Ref StreamApi

  StreamStage:
    Type: AWS::ApiGateway::Stage
    Properties:
      RestApiId: !Ref StreamApi
      DeploymentId: !Ref StreamDeployment1
      StageName: live
      MethodSettings:
        - {ResourcePath: "/*", HttpMethod: "*", ThrottlingRateLimit: !Ref StreamRateLimit, ThrottlingBurstLimit: !Ref StreamBurstLimit}

  StreamPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Stream
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${StreamApi}/*

  # ---- Functions

  Api:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: api}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Role: !GetAtt ApiRole.Arn
      Timeout: 30
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]
      Environment:
        Variables:
          OA_OPERATOR_TOKEN_SECRET: !GetAtt OperatorToken.Id
          OA_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
          OA_STREAM_URL: !Sub https://${StreamApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
          OA_TOOL_FUNCTIONS: !Join [",", !Ref ToolFunctionArns]

  Stream:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: stream}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-stream
      Role: !GetAtt StreamRole.Arn
      Timeout: 900
      ReservedConcurrentExecutions: !If [CapsStreams, !Ref MaxStreams, !Ref AWS::NoValue]
      # It mostly waits, and is billed while it does.
      MemorySize: 256
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]
      Environment:
        Variables:
          OA_API_URL: !GetAtt HttpApi.ApiEndpoint
          OA_OPERATOR_TOKEN_SECRET: !GetAtt OperatorToken.Id
          OA_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]

  Worker:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: worker}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-worker
      Role: !GetAtt WorkerRole.Arn
      Timeout: 900
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]
      Environment:
        Variables:
          OA_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
      Events:
        Steps:
          Type: SQS
          Properties:
            Queue: !GetAtt StepsQueue.Arn
            BatchSize: 5
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref MaxWorkers}
        Calls:
          Type: SQS
          Properties:
            Queue: !GetAtt CallsQueue.Arn
            BatchSize: 5
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref MaxToolWorkers}

  Provider:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: provider}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-provider
      Role: !GetAtt ProviderRole.Arn
      Timeout: 900
      MemorySize: !Ref ProviderMemory
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]
      Events:
        Models:
          Type: SQS
          Properties:
            Queue: !GetAtt ModelsQueue.Arn
            BatchSize: 5
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref MaxProviders}

  Sandbox:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: sandbox}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sandbox
      Role: !GetAtt SandboxRole.Arn
      Timeout: 320
      LoggingConfig: {LogGroup: !Ref SandboxLogs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]

  # In no VPC: all that it calls is S3, by URLs that its caller has signed.
  Workspace:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: workspace}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-workspace
      Role: !GetAtt WorkspaceRole.Arn
      Timeout: 240
      # A whole core, and room for a command's limit beside what it has written.
      MemorySize: 2048
      LoggingConfig: {LogGroup: !Ref SandboxLogs}

  Drain:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: drain}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-drain
      Role: !GetAtt DrainRole.Arn
      Timeout: 300
      LoggingConfig: {LogGroup: !Ref Logs}
      # The next minute's drain does whatever this one left.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            # SAM's own name for a schedule is the same in every stack.
            Name: !Sub ${AWS::StackName}-drain
            ScheduleExpression: rate(1 minute)

  Trigger:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: trigger}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-trigger
      Role: !GetAtt TriggerRole.Arn
      Timeout: 300
      MemorySize: 256
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Layers: [!If [HasCaBundle, !Ref CaBundleLayer, !Ref AWS::NoValue]]
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt UndeliveredQueue.Arn}
      Environment:
        Variables:
          OA_BUS: !Ref Bus
          OTEL_EXPORTER_OTLP_ENDPOINT: !Ref OtlpEndpoint
          OTEL_EXPORTER_OTLP_HEADERS: !If [HasOtlpHeaders, !Sub "{{resolve:secretsmanager:${OtlpHeadersSecret}}}", ""]
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-trigger
            ScheduleExpression: rate(1 minute)
            Input: '{"tick": "minute"}'
        Notices:
          Type: SQS
          Properties:
            Queue: !GetAtt NoticesQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 20}

  Housekeeping:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: rust-cargolambda, BuildProperties: {Binary: housekeeping}}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-housekeeping
      Role: !GetAtt HousekeepingRole.Arn
      Timeout: 300
      MemorySize: 256
      LoggingConfig: {LogGroup: !Ref Logs}
      # The next minute does whatever this one left.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-housekeeping
            ScheduleExpression: rate(1 minute)
        DeadSteps:
          Type: SQS
          Properties:
            Queue: !GetAtt DeadStepsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}
        DeadModels:
          Type: SQS
          Properties:
            Queue: !GetAtt DeadModelsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}

  # ---- Roles. A partition key starts with the kind of thing that it holds.

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAMS#*, DELETED#*, TEAM#*, AGENT#*, VERSION#*, SERVER#*, SKILL#*, PROVIDER#*, PLUGIN#*,
                       MEMBER#*, TOKEN#*, GRANTS#*, LEDGER#*, ALERT#*, OUTBOX#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*,
                       ASKING#*, TREE#*, TRIGGER#*, NOTIFICATION#*, CRON#*, DELIVERY#*, GRAPH#*, FEED#*, USAGE#*,
                       SPEND#*, DUE#*, THREAD#*, QUEUED#*, SESSION#*, BUDGET#*, USER#*, CREDENTIAL#*, SIGNIN#*,
                       MEMORY#*, AUDIT#*, ERASING#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAMS#*, DELETED#*, TEAM#*, AGENT#*, VERSION#*, SERVER#*, SKILL#*, PROVIDER#*, PLUGIN#*,
                       MEMBER#*, TOKEN#*, GRANTS#*, LEDGER#*, ALERT#*, OUTBOX#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*,
                       ASKING#*, TREE#*, TRIGGER#*, NOTIFICATION#*, CRON#*, DELIVERY#*, DUE#*, THREAD#*, SESSION#*,
                       QUEUED#*, BUDGET#*, USER#*, CREDENTIAL#*, SIGNIN#*, MEMORY#*, AUDIT#*, ERASING#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*, TREE#*, QUEUED#*]
              - Effect: Allow
                Action: [dynamodb:BatchWriteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [JOURNAL#*, TREE#*, SESSION#*, FEED#*, MEMORY#*]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub "${Bucket.Arn}/teams/*"
                  - !Sub "${Bucket.Arn}/uploads/*"
                  - !Sub "${Bucket.Arn}/transit/calls/*"
              - Effect: Allow
                Action: [s3:PutObject]
                Resource: [!Sub "${Bucket.Arn}/transit/steps/*", !Sub "${Bucket.Arn}/transit/models/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt StepsQueue.Arn, !GetAtt CallsQueue.Arn, !GetAtt ModelsQueue.Arn, !GetAtt NoticesQueue.Arn]
              - Effect: Allow
                Action: [lambda:InvokeFunction]
                Resource: [!GetAtt Provider.Arn, !GetAtt Sandbox.Arn]
              # It seals users' tokens, and cannot open them.
              - Effect: Allow
                Action: [kms:Encrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [provider, tool, user, webhook, notification]}}
              - Effect: Allow
                Action: [kms:Decrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [tool, webhook]}}
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !GetAtt OperatorToken.Id

  # It starts, follows, answers and cancels runs, and changes no definition.
  StreamRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: stream
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAMS#*, TEAM#*, AGENT#*, PROVIDER#*, TOKEN#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*,
                       TREE#*, FEED#*, SPEND#*, DUE#*, THREAD#*, QUEUED#*, BUDGET#*, USER#*, CREDENTIAL#*, ERASING#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [OUTBOX#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*, TREE#*, DUE#*, THREAD#*, QUEUED#*,
                       BUDGET#*, USER#*, CREDENTIAL#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*, TREE#*, QUEUED#*]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*/runs/*", !Sub "${Bucket.Arn}/uploads/*"]
              - Effect: Allow
                Action: [s3:PutObject]
                Resource: [!Sub "${Bucket.Arn}/transit/steps/*", !Sub "${Bucket.Arn}/transit/models/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt StepsQueue.Arn, !GetAtt CallsQueue.Arn, !GetAtt ModelsQueue.Arn, !GetAtt NoticesQueue.Arn]
              - Effect: Allow
                Action: [kms:Encrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [user]}}
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !GetAtt OperatorToken.Id

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAM#*, AGENT#*, VERSION#*, SERVER#*, SKILL#*, PROVIDER#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*,
                       ASKING#*, TREE#*, GRAPH#*, OUTBOX#*, SPEND#*, DUE#*, THREAD#*, SESSION#*, QUEUED#*, BUDGET#*,
                       CREDENTIAL#*, SIGNIN#*, MEMORY#*, ERASING#*]
              # A note or a sign-in is written only if its owner has not been erased.
              - Effect: Allow
                Action: [dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USER#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*, TREE#*, OUTBOX#*, DUE#*, THREAD#*, SESSION#*,
                       QUEUED#*, BUDGET#*, SIGNIN#*, MEMORY#*]
              - Effect: Allow
                Action: [dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [CREDENTIAL#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*, TREE#*, QUEUED#*]
              - Effect: Allow
                Action: [s3:GetObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*", !Sub "${Bucket.Arn}/uploads/*/overlays/*"]
              - Effect: Allow
                Action: [s3:PutObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*/runs/*", !Sub "${Bucket.Arn}/transit/models/*"]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/transit/steps/*", !Sub "${Bucket.Arn}/transit/calls/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: [!GetAtt StepsQueue.Arn, !GetAtt CallsQueue.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt StepsQueue.Arn, !GetAtt CallsQueue.Arn, !GetAtt ModelsQueue.Arn, !GetAtt NoticesQueue.Arn]
              - Effect: Allow
                Action: [lambda:InvokeFunction]
                Resource: [!GetAtt Provider.Arn, !GetAtt Sandbox.Arn, !GetAtt Workspace.Arn]
              - Effect: Allow
                Action: [kms:Encrypt, kms:Decrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [tool, user]}}
              - !If
                - HasToolFunctions
                - Effect: Allow
                  Action: [lambda:InvokeFunction]
                  Resource: !Ref ToolFunctionArns
                - !Ref AWS::NoValue
              # A wildcard there must not reach the stack itself. The worker needs provider, sandbox and
              # workspace, so for those it is the code that refuses them as tools.
              - !If
                - HasToolFunctions
                - Effect: Deny
                  Action: [lambda:InvokeFunction]
                  Resource:
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-api
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-api:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stream
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-stream:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-worker:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-drain
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-drain:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-trigger
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-trigger:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-housekeeping
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-housekeeping:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-provider:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-sandbox:*
                    - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-workspace:*
                - !Ref AWS::NoValue

  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: provider
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [TEAM#*, PROVIDER#*, PLUGIN#*, ALERT#*, LIVE#*, SPEND#*, BUDGET#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [ALERT#*, FEED#*, BUDGET#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*]
              - Effect: Allow
                Action: [s3:GetObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*"]
              # Beside a run's media it keeps their transcripts and scaled copies, and can replace nothing else.
              - Effect: Allow
                Action: [s3:PutObject]
                Resource: [!Sub "${Bucket.Arn}/transit/steps/*", !Sub "${Bucket.Arn}/teams/*/runs/*-*"]
              # A request that a budget holds back goes on its queue again.
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/transit/calls/*", !Sub "${Bucket.Arn}/transit/models/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: [!GetAtt ModelsQueue.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt StepsQueue.Arn, !GetAtt CallsQueue.Arn, !GetAtt ModelsQueue.Arn, !GetAtt NoticesQueue.Arn]
              - Effect: Allow
                Action: [lambda:InvokeFunction]
                Resource: [!GetAtt Sandbox.Arn, !GetAtt Workspace.Arn]
              - Effect: Allow
                Action: [kms:Decrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [provider]}}
              - !If
                - CallsBedrock
                - Effect: Allow
                  Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                  Resource:
                    - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                    - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
                    - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
                    - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:provisioned-model/*
                - !Ref AWS::NoValue

  SandboxRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: sandbox
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SandboxLogs.Arn

  WorkspaceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: workspace
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SandboxLogs.Arn

  DrainRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: drain
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAMS#*, TEAM#*, AGENT#*, SERVER#*, SKILL#*, RUN#*, GRAPH#*, OUTBOX#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [GRAPH#*, OUTBOX#*]
              - Effect: Allow
                Action: [s3:GetObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*/resources/*"]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*/graph/*", !Sub "${Bucket.Arn}/transit/calls/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [lambda:InvokeFunction]
                Resource: [!GetAtt Provider.Arn]

  TriggerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: !If [InVpc, [!Ref VpcPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: trigger
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [TEAMS#*, TEAM#*, AGENT#*, VERSION#*, PROVIDER#*, TRIGGER#*, NOTIFICATION#*, CRON#*,
                       DELIVERY#*, RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*, TREE#*, OUTBOX#*, SPEND#*, DUE#*,
                       THREAD#*, QUEUED#*, BUDGET#*, USER#*]
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*, TREE#*, CRON#*, DELIVERY#*, OUTBOX#*, DUE#*,
                       THREAD#*, QUEUED#*, BUDGET#*, USER#*]
              - Effect: Allow
                Action: [dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [CREDENTIAL#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*, TREE#*, QUEUED#*]
              - Effect: Allow
                Action: [s3:GetObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*"]
              - Effect: Allow
                Action: [s3:PutObject]
                Resource:
                  - !Sub "${Bucket.Arn}/teams/*/runs/*"
                  - !Sub "${Bucket.Arn}/transit/steps/*"
                  - !Sub "${Bucket.Arn}/transit/models/*"
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: [!GetAtt NoticesQueue.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource:
                  - !GetAtt StepsQueue.Arn
                  - !GetAtt CallsQueue.Arn
                  - !GetAtt ModelsQueue.Arn
                  - !GetAtt NoticesQueue.Arn
                  - !GetAtt UndeliveredQueue.Arn
              - Effect: Allow
                Action: [kms:Decrypt]
                Resource: !GetAtt Key.Arn
                Condition: {StringEquals: {kms:EncryptionContext:purpose: [notification]}}
              - Effect: Allow
                Action: [events:PutEvents]
                Resource: !GetAtt Bus.Arn

  HousekeepingRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: housekeeping
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              # It removes all that a deleted team had, so it reads and deletes every kind.
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:ConditionCheckItem, dynamodb:DeleteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
              - Effect: Allow
                Action: [dynamodb:PutItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      [RUN#*, JOURNAL#*, LIVE#*, CLAIM#*, ASKING#*, TREE#*, OUTBOX#*, DUE#*, THREAD#*, QUEUED#*,
                       BUDGET#*, MEMORY#*, ERASING#*]
              - Effect: Allow
                Action: [dynamodb:UpdateItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [USAGE#*, SPEND#*, TREE#*, QUEUED#*]
              - Effect: Allow
                Action: [dynamodb:BatchWriteItem]
                Resource: !Sub ${Table.Arn}${TableSuffix}
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [JOURNAL#*, TREE#*, SESSION#*, FEED#*, MEMORY#*]
              - Effect: Allow
                Action: [s3:GetObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*", !Sub "${Bucket.Arn}/uploads/*"]
              - Effect: Allow
                Action: [s3:PutObject]
                Resource: [!Sub "${Bucket.Arn}/teams/*/runs/*"]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!Sub "${Bucket.Arn}/transit/steps/*", !Sub "${Bucket.Arn}/transit/models/*"]
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: [!GetAtt DeadStepsQueue.Arn, !GetAtt DeadModelsQueue.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource:
                  - !GetAtt StepsQueue.Arn
                  - !GetAtt CallsQueue.Arn
                  - !GetAtt ModelsQueue.Arn
                  - !GetAtt NoticesQueue.Arn
                  - !GetAtt DeadStepsQueue.Arn
                  - !GetAtt DeadModelsQueue.Arn

  # For Lambda itself to attach a function to the VPC. The function's own code is denied the same.
  VpcPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          - Effect: Deny
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
            Condition: {"Null": {lambda:SourceFunctionArn: "false"}}

  # ---- Logs, alarms and the dashboard

  # One group, so that one query follows a run through every function.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Apart, so that code which escaped the interpreter could not forge another function's lines.
  SandboxLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  Alarms:
    Type: AWS::SNS::Topic

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A run was failed because one of its messages could not be handled.
      Namespace: oa
      MetricName: DeadLetters
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  UndeliveredAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Notices or incoming events are waiting in the undelivered queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt UndeliveredQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  RetriesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages keep failing and being delivered again.
      Namespace: oa
      MetricName: MessagesRetried
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 10
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  StepsBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Steps are waiting for a worker.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt StepsQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  CallsBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tool calls are waiting for a worker.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt CallsQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda is throttling this account in this region. A new account may run only 10 functions at once.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 10
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ModelsBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A model request has waited longer than any model call takes.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt ModelsQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API is answering with server errors.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref HttpApi}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 10
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  TriggerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Cron or incoming events keep failing.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Trigger}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  HousekeepingErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep, retention or deletions keep failing.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Housekeeping}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DrainErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The graph is not being brought up to date.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Drain}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "properties": {"title": "Runs", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["oa", "RunsSucceeded", "Stack", "${AWS::StackName}"],
            ["oa", "RunsFailed", "Stack", "${AWS::StackName}"],
            ["oa", "RunsCancelled", "Stack", "${AWS::StackName}"],
            ["oa", "ApprovalsRequested", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Trouble", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["oa", "ProviderAlerts", "Stack", "${AWS::StackName}"],
            ["oa", "MessagesRetried", "Stack", "${AWS::StackName}"],
            ["oa", "MessagesDeferred", "Stack", "${AWS::StackName}"],
            ["oa", "DeadLetters", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "API", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Oldest message", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${StepsQueue.QueueName}"],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${CallsQueue.QueueName}"],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${ModelsQueue.QueueName}"],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${NoticesQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Concurrency", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Api}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Stream}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Provider}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Sandbox}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${Workspace}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Throttles", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Throttles", "FunctionName", "${Api}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Provider}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Sandbox}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Workspace}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Crashes", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${Api}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Worker}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Provider}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Sandbox}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Workspace}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Trigger}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Housekeeping}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Drain}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Table", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${Table}${TableSuffix}"],
            ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${Table}${TableSuffix}"],
            ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${Table}${TableSuffix}"]]}}
        ]}

Outputs:
  ApiUrl:
    Description: The server for the oa command, and the console.
    Value: !GetAtt HttpApi.ApiEndpoint
  StreamUrl:
    Description: The base address of the front doors and of event streams.
    Value: !Sub https://${StreamApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
  OperatorTokenSecretArn:
    Description: Holds the operator's token. oa login --stack fetches it.
    Value: !GetAtt OperatorToken.Id
  EventBusName:
    Description: Carries the events that oa sends.
    Value: !Ref Bus
  TriggerFunctionArn:
    Description: The target for EventBridge rules that fire triggers.
    Value: !GetAtt Trigger.Arn
  AlarmTopicArn:
    Description: Subscribe to it to hear of alarms.
    Value: !Ref Alarms
  LogGroupName:
    Value: !Ref Logs
  TableName:
    Value: !Ref Table
