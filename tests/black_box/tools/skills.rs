use super::*;

async fn bench() -> Bench {
    let bench = Bench::on(Oa::start().await).await;
    let pdf: [(_, &[u8]); 3] = [
        ("SKILL.md", "\u{feff}---\r\nname: pdf\r\ndescription: Fills in forms\r\nlicense: MIT\r\n---\r\nRead forms.md first.\r\n".as_bytes()),
        ("reference/forms.md", "Flatten the form, naïvely.".as_bytes()),
        ("assets/font.bin", b"\x00\xff\xfe\x00"),
    ];
    bench.team.add_skill(&pdf).await;
    bench
        .team
        .add_skill(&[("SKILL.md", "---\nname: payroll\ndescription: Pays people\n---\nThe vault code.")])
        .await;
    bench.team.add_agent(json!({"name": "a", "skills": ["pdf"]})).await;
    bench
}

#[tokio::test]
async fn the_prompt_lists_a_skill_and_its_body_and_files_come_on_request() {
    let bench = bench().await;
    assert_contains(bench.call("load_skill", json!({"name": "pdf"})).await, "Read forms.md first.");
    let system = bench.model.last().system();
    assert_contains(&system, "Fills in forms");
    assert!(!system.contains("Read forms.md") && !system.contains("payroll"), "{system}");
    let file = bench.call("load_skill", json!({"name": "pdf", "path": "reference/forms.md"})).await;
    assert_eq!(file, "Flatten the form, naïvely.");
}

#[tokio::test]
async fn only_the_text_files_of_a_granted_skill_can_be_loaded() {
    let results = bench()
        .await
        .calls(json!([
            ["load_skill", {"name": "payroll"}],
            ["load_skill", {"name": "pdf", "path": "../payroll/SKILL.md"}],
            ["load_skill", {"name": "pdf", "path": "missing.md"}],
            ["load_skill", {"name": "pdf", "path": "assets/font.bin"}],
        ]))
        .await;
    assert_eq!(results.len(), 4);
    for result in results {
        assert!(
            result.starts_with("Error") && !result.contains("vault") && !result.contains('\0'),
            "{result}"
        );
    }
}
