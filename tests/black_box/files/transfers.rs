//! Files too large for the API itself.

use oa_domain::limits::MIB;
use oa_domain::tool::sha256_hex;

use super::*;

async fn put(url: &Value, bytes: &[u8]) -> u16 {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    http.put(text(url)).body(bytes.to_vec()).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_command_sends_and_saves_large_files_and_overwrites_nothing() {
    let oa = Oa::start().await;
    let (desk, folder) = (Desk::with_workspace(&oa).await, tempfile::tempdir().unwrap());
    let large = Vec::from_iter((0..9 * MIB).map(|at| (at % 251) as u8));
    std::fs::write(folder.path().join("in.bin"), &large).unwrap();
    let input = commands(&[
        "mkdir outputs/d; echo small > outputs/a; cat inputs/in.bin outputs/a > outputs/d/b.bin; cp inputs/in.bin outputs",
    ]);
    let oa_in = |arguments: &[&str]| oa.command(arguments).dir(folder.path()).run();
    let run = oa_in(&["runs", "start", &desk.team.name, "a", &input, "--attach", "in.bin", "-o", "json"])
        .await
        .json();
    desk.team.finished(&run).await;
    let save = ["runs", "download", &desk.team.name, text(&run["id"])];

    std::fs::write(folder.path().join("a"), "mine").unwrap();
    oa_in(&save).await.failed("--force");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
    oa_in(&[&save[..], &["--force"]].concat()).await.ok();
    let saved = |path| std::fs::read(folder.path().join(path)).unwrap();
    assert!(
        saved("a") == b"small\n"
            && saved("in.bin") == large
            && saved("d/b.bin") == [&large[..], b"small\n"].concat()
    );
}

#[tokio::test]
async fn an_upload_by_url_counts_only_under_its_true_digest_and_for_its_own_user() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa, json!({})).await;
    let (own, other) = (desk.team.end_user("u", &["a"]).await, desk.team.end_user("v", &["a"]).await);
    let sha256 = sha256_hex("right");
    let url = own.post("files", json!({"sha256": sha256, "size": 5})).await.expect(201)["url"].take();
    let start = json!({"agent": "a", "input": "read", "attachments": [{"sha256": sha256}]});
    own.post("runs", start.clone()).await.refused(422, "has not been uploaded");
    assert_eq!(put(&url, b"wrong").await, 200);
    own.post("runs", start.clone()).await.refused(422, "has the SHA-256");
    assert_eq!(put(&url, b"right").await, 200);
    other.post("runs", start.clone()).await.refused(422, "has not been uploaded");
    own.finished(&own.post("runs", start.clone()).await.expect(202)).await;
    put(&url, b"wrong").await;
    own.finished(&own.post("runs", start).await.expect(202)).await;
    assert!(desk.model.requests().iter().all(|turn| turn.input().contains("right")));
    own.post("files", json!({"sha256": sha256, "size": 32 * MIB + 1})).await.refused(413, "32 MiB");
}

#[tokio::test]
async fn a_local_link_does_only_what_it_was_signed_for() {
    let oa = Oa::dev().await;
    let team = oa.team().await;
    let url =
        team.post("files", json!({"sha256": sha256_hex("a"), "size": 1})).await.expect(201)["url"].take();
    assert_eq!((put(&url, b"ab").await, put(&url, b"").await), (403, 403));
    assert_eq!(put(&json!(text(&url).replace("/blobs/W", "/blobs/X")), b"a").await, 403);
    assert_eq!(put(&url, b"a").await, 200);
    team.get(text(&url).strip_prefix(&oa.server()).unwrap()).await.expect(403);
}

#[tokio::test]
async fn a_name_that_is_a_path_is_refused() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    for name in ["../a", "", "a\nb"] {
        let start = json!({"agent": "a", "input": "go", "attachments": attachments(&desk.team, &[(name, b"x")]).await});
        desk.team.post("runs", start).await.refused(422, "is not a file's name");
    }
}
