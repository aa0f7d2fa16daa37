//! Whose state a server keeps.

use super::*;

/// The session of each call, in order.
fn sessions(mcp: &Mcp) -> Vec<String> {
    let calls = mcp.hits().into_iter().filter(|hit| hit.json()["method"] == "tools/call");
    calls.map(|hit| hit.header("mcp-session-id").to_owned()).collect()
}

#[tokio::test]
async fn a_thread_keeps_its_own_session_across_a_crash_and_a_runs_closes_with_it() {
    let mcp = Mcp::builder().handshake().echo().start().await;
    let mut bench = Bench::with_server(&mcp).await;
    bench.call_in("one", "s__echo").await;
    bench.call_in("two", "s__echo").await;
    bench.oa.restart_if_local().await;
    assert!(!bench.call_in("one", "s__echo").await.contains("lost"));
    bench.call("s__echo", json!({})).await;
    let [one, two, one_again, of_the_run] = &sessions(&mcp)[..] else { panic!("{:?}", sessions(&mcp)) };
    assert!(one == one_again && one != two && ![one, two].contains(&of_the_run));
    let closed = || {
        Vec::from_iter(
            mcp.hits()
                .iter()
                .filter(|hit| hit.method == "DELETE")
                .map(|hit| hit.header("mcp-session-id").to_owned()),
        )
    };
    until("the run's session is closed", || closed().contains(of_the_run)).await;
    assert!(!closed().contains(one) && !closed().contains(two));
}

#[tokio::test]
async fn the_model_is_told_once_when_its_session_was_lost() {
    let mcp = Mcp::builder().handshake().echo().start().await;
    let bench = Bench::with_server(&mcp).await;
    bench.call_in("one", "s__echo").await;
    mcp.forget_sessions();
    assert_contains(bench.call_in("one", "s__echo").await, "session with `s` was lost");
    assert!(!bench.call_in("one", "s__echo").await.contains("lost"));
    assert_eq!(mcp.calls().len(), 3);
}

#[tokio::test]
async fn a_shared_server_has_one_session_for_the_team() {
    let (mcp, mut bench) =
        (Mcp::builder().handshake().echo().start().await, Bench::on(Oa::start().await).await);
    bench.grant(json!({"name": "s", "url": mcp.url, "shared": true})).await;
    bench.call("s__echo", json!({})).await;
    bench.oa.restart_if_local().await;
    bench.call_in("one", "s__echo").await;
    assert_eq!(sessions(&mcp)[0], sessions(&mcp)[1]);
}

#[cfg(unix)]
mod commands {
    use super::super::commands::{SERVER, is_running};
    use super::*;

    async fn bench() -> Bench {
        let bench = Bench::on(Oa::dev().await).await;
        bench.grant(json!({"name": "s", "command": ["sh", "-c", format!("GREETING=$$; {SERVER}")]})).await;
        bench
    }

    fn pid(result: &str) -> &str {
        result.lines().last().unwrap().trim_end_matches('/')
    }

    #[tokio::test]
    async fn a_runs_process_ends_with_it() {
        let bench = bench().await;
        let (first, second) = (bench.call("s__env", json!({})).await, bench.call("s__env", json!({})).await);
        assert_ne!(first, second);
        until("both have ended", || !is_running(pid(&first)) && !is_running(pid(&second))).await;
    }

    #[tokio::test]
    async fn past_sixteen_processes_the_longest_idle_closes_and_its_thread_is_told() {
        let (bench, mut results) = (bench().await, Vec::new());
        for thread in 0..17 {
            results.push(bench.call_in(&thread.to_string(), "s__env").await);
        }
        until("the first has closed", || !is_running(pid(&results[0]))).await;
        assert!(results[1..].iter().all(|result| is_running(pid(result))));
        assert_eq!(bench.call_in("16", "s__env").await, results[16]);
        assert_contains(bench.call_in("0", "s__env").await, "was lost");
    }
}

#[tokio::test]
async fn a_deleted_threads_session_is_ended() {
    let mcp = Mcp::builder().handshake().echo().start().await;
    let bench = Bench::with_server(&mcp).await;
    bench.call_in("one", "s__echo").await;
    let thread = bench.team.list("threads").await.remove(0);
    bench.team.delete(&format!("threads/{}", text(&thread["id"]))).await.expect(204);
    let ends_it = |hit: &Hit| hit.method == "DELETE" && hit.header("mcp-session-id") == sessions(&mcp)[0];
    until("the server hears of its end", || mcp.hits().iter().any(ends_it)).await;
}
