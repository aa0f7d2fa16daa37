//! `oa login`, `oa contexts` and `oa doctor`.

use super::*;

fn at_home(home: &TempDir, line: &str) -> Command {
    Command::new(line.split(' ')).env("HOME", home.path())
}

#[tokio::test]
async fn a_login_is_checked_and_then_used_by_later_commands() {
    let (oa, home) = (Oa::start().await, TempDir::new().unwrap());
    let login = format!("login {} --name prod", oa.server());
    at_home(&home, &login).stdin("wrong").run().await.failed("unauthenticated");
    assert_eq!(at_home(&home, "contexts list -o json").run().await.json(), json!([]));

    at_home(&home, &login).stdin(format!("{}\n", oa.token)).run().await.ok();
    assert_eq!(at_home(&home, "whoami -o json").run().await.json()["operator"], true);
    assert!(!at_home(&home, "contexts list -o yaml").run().await.ok().stdout.contains(&oa.token));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let saved = std::fs::metadata(home.path().join(".config/oa/contexts.yaml")).unwrap();
        assert_eq!(saved.permissions().mode() & 0o777, 0o600);
    }

    let other = Site::start(|_| "<html>").await;
    at_home(&home, "whoami").env("OA_SERVER", &other.url).run().await.failed("is not oa's");
    assert_eq!(other.hits()[0].header("authorization"), "");
}

#[tokio::test]
async fn oa_dev_without_a_token_saves_one_that_the_next_command_uses() {
    let home = TempDir::new().unwrap();
    let dev = at_home(&home, "dev --listen 127.0.0.1:0").spawn();
    dev.says("listening on").await;
    at_home(&home, "teams create platform").run().await.ok();
}

#[cfg(unix)]
#[tokio::test]
async fn a_stacks_address_and_token_come_from_the_aws_cli() {
    use std::os::unix::fs::PermissionsExt;

    let oa = Oa::start().await;
    let outputs = [("ApiUrl", oa.server()), ("OperatorTokenSecretArn", "the-arn".into())];
    let stack = json!({"Stacks": [{"Outputs": outputs.map(|(key, value)| json!({"OutputKey": key, "OutputValue": value}))}]});
    let secret = json!({"SecretString": format!("{}\n", oa.token)});
    let script = r#"#!/bin/sh
case "$*" in
  'cloudformation describe-stacks --stack-name=oa --output=json --region=r') printf %s "$STACK" ;;
  'secretsmanager get-secret-value --secret-id=the-arn --output=json --region=r') printf %s "$SECRET" ;;
  'lambda get-account-settings --output=json --region=r') echo '{"AccountLimit": {"ConcurrentExecutions": 10}}' ;;
  *) echo 'Stack does not exist' >&2; exit 254 ;;
esac
"#;
    let home = folder(&[("aws", script)]);
    std::fs::set_permissions(home.path().join("aws"), PermissionsExt::from_mode(0o755)).unwrap();
    let login = |name| {
        let command = at_home(&home, &format!("login --stack {name} --region r")).env("PATH", home.path());
        command.env("STACK", stack.to_string()).env("SECRET", secret.to_string())
    };

    login("other").run().await.failed("stack other: Stack does not exist");
    assert_contains(login("oa").run().await.ok().stderr, "only 10 Lambda functions");
    assert_eq!(at_home(&home, "whoami --context oa -o json").run().await.json()["operator"], true);
}

#[tokio::test]
async fn doctor_names_each_problem_with_its_remedy() {
    let mut oa = Oa::dev().await;
    let team = oa.team().await;
    team.add_agent(json!({"name": "a"})).await;
    let report = async |command: Command| command.run().await.failed("found 1 problem").stdout;

    assert_contains(report(cli(&oa, &team, "doctor TEAM")).await, "has no provider: oa providers create");
    assert_contains(report(cli(&oa, &team, "doctor").env("OA_TOKEN", "wrong")).await, "oa login");
    oa.kill().await;
    assert_contains(report(cli(&oa, &team, "doctor")).await, "the server from OA_SERVER: cannot reach");
}
