//! What a model is given of each kind of file.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::samples::{SCAN, claiming, in_utf16, locked_pdf, pdf, pdf_with, picture, saying};
use super::*;
use crate::providers::vendor::{Kind, Said, Vendor};

fn images(turn: &Turn) -> Vec<image::DynamicImage> {
    let parts = turn.messages().iter().filter_map(|message| message["content"].as_array()).flatten();
    let urls = parts.filter_map(|part| part["image_url"]["url"].as_str());
    urls.map(|url| {
        image::load_from_memory(&BASE64_STANDARD.decode(url.split_once(',').unwrap().1).unwrap()).unwrap()
    })
    .collect()
}

#[tokio::test]
async fn text_reads_the_same_however_it_was_saved_and_damage_is_named() {
    let oa = Oa::start().await;
    let desk = Desk::with_workspace(&oa).await;
    let clean = "name,city\nZoë,Köln\n";
    let files: [(&str, &[u8]); 4] = [
        ("a.csv", clean.as_bytes()),
        ("a.csv", &in_utf16("other\n")),
        ("b.csv", &in_utf16(clean)),
        ("c.csv", b"Zo\xeb\n"),
    ];
    let run = desk.run(json!({"input": commands(&["cd inputs; cmp a.csv b.csv && cat a-2.csv; wc -c < .originals/b.csv"])}), &files).await;
    for name in ["a.csv", "b.csv"] {
        assert_contains(desk.model.last().input(), &format!("<file name=\"{name}\">\n{clean}</file>"));
    }
    assert_eq!(desk.last_results(1)[0].split_whitespace().collect::<Vec<_>>(), ["other", "44"]);
    assert_eq!(
        run["warnings"],
        json!(["c.csv is not all valid UTF-8, so parts show as \u{fffd}: save it as UTF-8"])
    );
}

#[tokio::test]
async fn a_long_text_is_read_on_and_a_file_that_no_model_takes_is_named() {
    let oa = Oa::start().await;
    let model = Model::scripted(|turn| match turn.input().split_once("read_result with ") {
        Some((_, rest)) if turn.step() == 0 => {
            Reply::call("read_result", serde_json::from_str(&rest[..=rest.find('}').unwrap()]).unwrap())
        }
        _ => Reply::text("done"),
    });
    let desk = Desk { model: model.await, team: oa.team().await };
    desk.team.add_provider("test", &desk.model).await;
    desk.team.add_agent(json!({"name": "a"})).await;
    let long = "line\n".repeat(55_000) + "the end";
    let run = desk
        .run(
            json!({"input": "read"}),
            &[("long.txt", long.as_bytes()), ("short.txt", b"whole"), ("a.zip", b"PK\x03\x04\0\0")],
        )
        .await;
    assert_contains(desk.model.last().input(), "\nwhole\n");
    assert_contains(desk.model.last().input(), "a.zip left out");
    assert_contains(&desk.last_results(1)[0], "line\nthe end");
    assert_contains(text(&run["warnings"][0]), "long.txt has 275007 bytes");
    assert_contains(text(&run["warnings"][1]), "a.zip left out");
}

#[tokio::test]
async fn a_pdf_goes_whole_to_each_model_that_reads_one_and_to_the_others_as_text() {
    let (oa, file) = (Oa::start().await, pdf("Total due: 41"));
    for kind in Kind::ALL {
        let vendor = Vendor::start(&oa, kind, &[Said::text("ok").into()]).await;
        vendor.team.add_agent(json!({"name": "a", "model": vendor.model()})).await;
        let start = json!({"agent": "a", "input": "read", "attachments": attachments(&vendor.team, &[("März (1).PDF", &file)]).await});
        let run = vendor.team.finished(&vendor.team.post("runs", start).await.expect(202)).await;
        let (sent, is_whole) =
            (json!(vendor.sent(0)).to_string(), !matches!(kind, Kind::Compatible | Kind::Plugin));
        assert_eq!(
            (sent.contains(&BASE64_STANDARD.encode(&file)), sent.contains("Total due: 41")),
            (is_whole, !is_whole),
            "{kind:?}"
        );
        assert_eq!((&run["output"], &run["warnings"]), (&json!("ok"), &json!([])), "{kind:?}");
    }
}

#[tokio::test]
async fn a_pdf_that_the_vendor_refuses_goes_as_its_text() {
    let oa = Oa::start().await;
    let model = Model::scripted(|turn| match turn.body.to_string().contains("file_data") {
        true => Reply::error(400, "invalid_request_error", "The PDF specified was not valid."),
        false => Reply::text("done"),
    });
    let desk = Desk { model: model.await, team: oa.team().await };
    desk.team.add_provider("test", &desk.model).await;
    desk.team.post("providers/test/models", json!({"id": "scripted", "media": ["pdf"]})).await.expect(201);
    desk.team.add_agent(json!({"name": "a"})).await;
    let run = desk.run(json!({"input": "read"}), &[("a.pdf", &pdf("Total"))]).await;
    assert_contains(desk.model.last().input(), "Total");
    assert_eq!(run["warnings"], json!(["a.pdf is given as its text, since the vendor refused it whole"]));
}

#[tokio::test]
async fn a_pdfs_words_lines_and_columns_are_kept_apart() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa, json!({})).await;
    let page = "BT /F 10 Tf 72 700 Td [(W) 80 (ord) -280 (two)] TJ 200 0 Td (9.50) Tj -200 -12 Td 2 Tr (Caf\\351) Tj ET";
    desk.run(json!({"input": "read"}), &[("a.pdf", &pdf_with(&[page, &saying("Next")], ""))]).await;
    assert_contains(desk.model.last().input(), "[Page 1]\nWord two\t9.50\nCafé\n\n[Page 2]\nNext\n</file>");
}

#[tokio::test]
async fn a_scanned_locked_or_damaged_pdf_says_so_to_the_model_and_in_the_run() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa, json!({})).await;
    for (file, words) in [
        (pdf_with(&[&saying("Cover"), SCAN, SCAN], ""), "pages 2-3 are scanned"),
        (pdf_with(&[&format!("{SCAN} {}", saying("Scanned by a phone"))], ""), "page 1 is scanned"),
        (pdf_with(&[""], ""), "blank"),
        (locked_pdf(), "needs a password"),
        (pdf("cut")[..40].to_vec(), "damaged"),
    ] {
        let run = desk.run(json!({"input": "read"}), &[("a.pdf", &file)]).await;
        assert_contains(run["warnings"].to_string(), words);
        assert_contains(desk.model.last().input(), words);
    }
}

#[tokio::test]
async fn an_image_is_scaled_to_what_its_model_takes_and_a_bomb_is_left_out() {
    let oa = Oa::start().await;
    let desk = Desk::on(&oa, json!({})).await;
    desk.team
        .post("providers/test/models", json!({"id": "scripted", "dialect": {"image_side": 100}}))
        .await
        .expect(201);
    let files: [(&str, &[u8]); 3] =
        [("tall.jpg", &picture(40, 400)), ("small", &picture(9, 9)), ("bomb.png", &claiming(60_000, 60_000))];
    let run = desk.run(json!({"input": "look"}), &files).await;
    assert_eq!(
        Vec::from_iter(images(&desk.model.last()).iter().map(|it| (it.width(), it.height()))),
        [(10, 100), (9, 9)]
    );
    assert_contains(text(&run["warnings"][0]), "tall.jpg is scaled down from 40 by 400 to 10 by 100");
    assert_contains(text(&run["warnings"][1]), "more than 512 MiB");
}

#[tokio::test]
async fn files_from_the_web_and_from_tools_are_read_like_attachments() {
    let oa = Oa::start().await;
    let site = Site::start(|hit| {
        (
            [("content-type", "application/octet-stream")],
            if hit.uri.path().contains("scan") { pdf_with(&[SCAN], "") } else { pdf("From the web") },
        )
    })
    .await;
    let resource = json!({"uri": "file:///b.pdf", "mimeType": "application/pdf", "blob": BASE64_STANDARD.encode(pdf("From a tool"))});
    let mcp = Mcp::builder()
        .tool("get", move |_| {
            McpReply::result(json!({"content": [{"type": "resource", "resource": resource}]}))
        })
        .start()
        .await;
    let desk = Desk::on(&oa, json!({})).await;
    desk.team.add_server("s", &mcp).await;
    desk.team
        .add_agent(json!({"name": "b", "web": true, "workspace": true, "mcp_servers": [{"name": "s"}]}))
        .await;
    desk.team.add_agent(json!({"name": "c", "web": true, "pattern": "code"})).await;
    let fetch = |path: &str| json!(["web_fetch", {"url": format!("{}/{path}", site.url)}]);
    let input =
        json!([[fetch("a%20b.pdf"), ["s__get", {}], fetch("scan.pdf")], [bash("ls downloads")]]).to_string();
    let run = desk.run(json!({"agent": "b", "input": input}), &[]).await;
    for (result, words) in desk.last_results(4).iter().zip([
        "From the web",
        "From a tool",
        "page 1 is scanned",
        "a b.pdf\nb.pdf\nscan.pdf",
    ]) {
        assert_contains(result, words);
    }
    assert_contains(run["warnings"].to_string(), "scan.pdf");

    let code = format!("return (await tools.web_fetch({})).includes('From the web')", fetch("a.pdf")[1]);
    desk.run(json!({"agent": "c", "input": json!([[["run_code", {"code": code}]]]).to_string()}), &[]).await;
    assert_eq!(desk.last_results(1), ["true"]);
}

#[tokio::test]
async fn attachments_that_do_not_fit_a_request_fail_the_run_unsent() {
    let oa = Oa::dev().await;
    let vendor = Vendor::start(&oa, Kind::Plugin, &[Said::text("ok").into()]).await;
    vendor.team.add_agent(json!({"name": "a", "model": vendor.model()})).await;
    let file = png(vec![0; 3_500_000]);
    let attached = attachments(&vendor.team, &[("a.png", &*file); 5]).await;
    let run = vendor
        .team
        .finished(
            &vendor
                .team
                .post("runs", json!({"agent": "a", "input": "look", "attachments": attached}))
                .await
                .expect(202),
        )
        .await;
    assert_contains(text(&run["error"]["message"]), "larger than the 16 MiB");
    assert!(vendor.hits().is_empty());
}

#[tokio::test]
async fn a_pdfs_form_and_comments_are_read_and_its_lost_pages_are_named() {
    let oa = Oa::dev().await;
    let desk = Desk::on(&oa, json!({})).await;
    let notes = "/Annots[<</Subtype/Widget/T(due)/V(4711.50)>><</Subtype/Text/Contents<FEFF00DC>>>]/MediaBox";
    let file = String::from_utf8(samples::pdf("Amount"))
        .unwrap()
        .replace("/MediaBox", notes)
        .replace("/Count 1", "/Count 2");
    let run = desk.run(json!({"input": "read"}), &[("a.pdf", file.as_bytes())]).await;
    assert_contains(desk.model.last().input(), "Amount\n[Field due: 4711.50]\n[Comment: Ü]");
    assert_contains(run["warnings"].to_string(), "only 1 of its 2 pages");
}
