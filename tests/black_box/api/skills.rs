//! Files, and the skills made from them.

use super::*;

#[tokio::test]
async fn a_skill_gives_back_its_files_and_a_replace_needs_only_the_new_ones() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let entry =
        "\u{feff}---\r\nname: pdf\r\ndescription: Füllt Formulare aus.\r\nlicense: MIT\r\n---\r\nSteps."
            .as_bytes();
    let font: &[u8] = &[0, 159, 146, 150, 255];
    let skill = team.add_skill(&[("SKILL.md", entry), ("fonts/a b.ttf", font)]).await;
    assert_eq!((text(&skill["name"]), text(&skill["description"])), ("pdf", "Füllt Formulare aus."));
    let hash = |path: &str| text(&skill["files"][path]["sha256"]).to_owned();
    let download =
        team.request("GET", &format!("skills/pdf/files/{}", hash("fonts/a b.ttf"))).send().await.unwrap();
    assert_eq!(download.headers()["content-disposition"], "attachment");
    assert_eq!(download.bytes().await.unwrap(), font);

    let files = json!({"SKILL.md": hash("SKILL.md"), "notes.md": team.upload("new").await});
    let replaced = team.put("skills/pdf", json!({"files": files})).await.expect(200);
    assert_eq!(Vec::from_iter(replaced["files"].as_object().unwrap().keys()), ["SKILL.md", "notes.md"]);
    team.get(&format!("skills/pdf/files/{}", hash("fonts/a b.ttf"))).await.expect(404);
    assert_eq!(team.put("skills/pdf", json!({"files": files})).await.expect(200), replaced);
}

#[tokio::test]
async fn a_folder_that_is_not_a_skill_is_refused_with_the_file_at_fault() {
    let oa = Oa::start().await;
    let (team, other) = (oa.team().await, oa.team().await);
    let good = team.upload(&skill_file("pdf")[0].1).await;
    for (files, words) in [
        (json!({"skill.md": good}), "needs SKILL.md"),
        (json!({"SKILL.md": team.upload("# Title").await}), "SKILL.md: it must start"),
        (
            json!({"SKILL.md": team.upload("---\nname: pdf\n---\n").await}),
            "SKILL.md: missing field `description`",
        ),
        (json!({"SKILL.md": good, "../up.md": good}), "not a path inside"),
        (json!({"SKILL.md": good, "theirs.md": other.upload("theirs").await}), "upload theirs.md"),
    ] {
        team.post("skills", json!({"files": files})).await.refused(422, words);
    }
    assert!(team.list("skills").await.is_empty());
}

#[tokio::test]
async fn a_file_is_only_stored_under_its_own_hash() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let path = format!("files/{}", team.upload("one").await);
    Answer::of(team.request("PUT", &path).body("two")).await.refused(422, "SHA-256");
    assert_eq!(team.get(&path).await.text, "one");
}
