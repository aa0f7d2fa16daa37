//! SQS, S3, KMS, Lambda and EventBridge behind the ports.
