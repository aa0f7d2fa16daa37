//! Serving the web console. tests/console drives it in a browser.

use super::*;

#[tokio::test]
async fn the_console_and_every_file_it_names_are_served_without_a_token_under_a_strict_policy() {
    let oa = Oa::start().await;
    let anyone = oa.with_token("");
    let page = anyone.get("/").await;
    assert_eq!(page.status, 200);
    assert_eq!(page.headers["cache-control"], "no-store");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    let paths: Vec<_> = page.text.split('"').filter_map(|quoted| quoted.strip_prefix("./console/")).collect();
    let mut types = Vec::new();
    for path in &paths {
        let file = anyone.get(&format!("/console/{path}")).await;
        assert!(file.headers["cache-control"].to_str().unwrap().contains("immutable"), "{file:?}");
        types.extend(file.headers["content-type"].to_str().unwrap().split(';').next().map(String::from));
    }
    types.dedup();
    assert_eq!(types, ["image/svg+xml", "text/css", "text/javascript"]);

    let (digest, _) = paths[0].split_once('/').unwrap();
    anyone.get(&format!("/console/{digest}/tsconfig.json")).await.refused(404, "no such file");
    anyone.get("/console/0000000000000000/main.js").await.refused(404, "reload");
}
