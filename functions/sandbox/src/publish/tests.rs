use oa_domain::ProblemCode;
use oa_domain::model::MediaKind;
use oa_domain::provider::ModelType;
use oa_plugin::manifest::Egress;

use super::*;

const MANIFEST: &str = "globalThis.manifest = {modelProvider: {kindId: 'acme', displayName: 'Acme'}};";

fn published(source: &str) -> Result<Compiled, Problem> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let _inside = runtime.enter();
    publish(source)
}

/// `body` starts at line 2.
fn with_manifest(body: &str) -> Result<Compiled, Problem> {
    published(&format!("{MANIFEST}\n{body}"))
}

#[track_caller]
fn assert_refused(outcome: Result<Compiled, Problem>, words: &str) {
    let detail = outcome.map(|compiled| compiled.manifest).expect_err(words).detail;
    assert!(detail.contains(words), "expected {words:?} in {detail:?}");
}

#[test]
fn typescript_is_stripped_and_the_manifest_is_read() {
    let source = r#"
        import type { Unused } from "./types";
        declare const host: any;
        enum Media { Image = "image" }
        class Vendor { constructor(private readonly id: string) {} complete<T>(request: T): string { return this.id } }
        (globalThis as any).manifest = {
            modelProvider: {kindId: "acme", displayName: "Acme", mediaSupport: [Media.Image]},
            egress: ["api.acme.example", "acme.example:8443", {setting: "url"}],
            settings: [{key: "url", title: "URL", type: "string"}, {key: "n", title: "N", type: "number", default: 3}],
        } satisfies object;
        globalThis.modelProvider = new Vendor("x");"#;
    let Compiled { manifest, warnings, .. } = published(source).unwrap();
    assert_eq!((manifest.kind_id.as_str(), &*manifest.display_name), ("acme", "Acme"));
    assert_eq!((manifest.media, manifest.model_types), (vec![MediaKind::Image], vec![ModelType::Chat]));
    assert_eq!(manifest.egress[2], Egress::Setting { setting: "url".into() });
    assert_eq!(manifest.settings[1].default, Some(3.into()));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn media_egress_and_settings_are_none_by_default() {
    let manifest = with_manifest("modelProvider.embed = () => {}").unwrap().manifest;
    assert!(manifest.media.is_empty() && manifest.egress.is_empty() && manifest.settings.is_empty());
    assert_eq!(manifest.model_types, [ModelType::Embedding]);
}

#[test]
fn scripts_and_modules_both_publish() {
    for body in [
        "undeclared = 1",
        "export {}",
        "export const name = 1; export default 2",
        "await new Promise((done) => setTimeout(done))",
        "const modelProvider = {}, manifest = 1, URL = 2, host = 3",
    ] {
        let compiled = with_manifest(&format!("{body}; globalThis.modelProvider.complete = () => {{}}"));
        assert_eq!(compiled.unwrap().manifest.model_types, [ModelType::Chat], "{body}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = format!("{MANIFEST}\n// é 日本\nmodelProvider.complete = () => `a\nb`\n");
    assert_eq!(published(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), published(&clean));
    assert_refused(published("\u{feff}// 日本語\r\n\r\nlet = = 1"), "line 3:");
}

#[test]
fn an_error_has_the_authors_line_whatever_was_stripped() {
    let types = "interface A {\n  a: string\n}\n\n/* a\n comment */\n";
    assert_refused(with_manifest(&format!("{types}const x = ;")), "line 8:");
    assert_refused(with_manifest(&format!("{types}let a;\nlet a;")), "line 9:");
    assert_refused(with_manifest(&format!("{types}throw new Error('early')")), "line 8: Error: early");
    assert_refused(
        with_manifest(&format!("{types}[1]\n  .map((n) => n)\n  .map(() => missing)")),
        "line 10: Ref",
    );
}

#[test]
fn each_forbidden_call_is_refused_with_its_line() {
    for call in [
        "host.session.message.post('x')",
        "host.session.todo.add({})",
        "host.session.todo.update({})",
        "host.session.subagent.spawn({})",
        "host.subagent.spawn({})",
        "host.session.peer.send({})",
        "host.session.notify.schedule({})",
        "host.agents.create({})",
        "host.agents.update({})",
        "host.agents.delete({})",
        "(globalThis as any).host!.agents?.['create']?.({})",
        "host.agents.create.call(null)",
        "later.post()",
        "{ const {agents: {create}} = host; create() }",
    ] {
        let body = format!(
            "modelProvider.complete = async () => {{\n{call}\n}};\nconst later = host.session?.message"
        );
        assert_refused(with_manifest(&body), "line 3: a plugin may not call");
        assert_refused(
            with_manifest(&format!("declare const host: any; {body}")),
            "line 3: a plugin may not call",
        );
    }
}

#[test]
fn what_only_looks_like_a_forbidden_call_is_fine() {
    let body = "// host.agents.create()
        const text = 'host.session.message.post()' + `host.agents.delete()`;
        const peer = {send() {}}; peer.send();
        modelProvider.complete = (host) => [host.agents.create(), globalThis.host.session?.todo.list()]";
    assert!(with_manifest(body).is_ok());
}

#[test]
fn a_plugin_is_one_file() {
    for import in [
        "import fs from 'fs'; fs.x",
        "import {type A, b} from 'b'; b()",
        "import 'b'",
        "export * from './b'",
        "const f = () => import('fs')",
    ] {
        assert_refused(with_manifest(import), "line 2: a plugin is one file");
    }
}

#[test]
fn a_plugin_has_all_three_decision_handlers_or_none() {
    assert_refused(with_manifest("modelProvider = {noul() {}, score() {}}"), "not `choose`");
    let all = with_manifest("modelProvider = {noul() {}, score() {}, choose() {}}").unwrap();
    assert_eq!(all.manifest.model_types, [ModelType::Decision]);
}

#[test]
fn an_unknown_handler_or_field_is_a_warning() {
    let warnings =
        with_manifest("modelProvider = {complete() {}, embedd() {}}; manifest.egres = []").unwrap().warnings;
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].contains("manifest.egres") && warnings[0].contains("`egress`"));
    assert!(warnings[1].contains("modelProvider.embedd") && warnings[1].contains("`embed`"));
}

#[test]
fn a_fault_in_the_manifest_names_its_field() {
    let setting = |rest: &str| format!("manifest.settings = [{{key: 'k', title: 'K', {rest}}}]");
    for (change, named) in [
        ("manifest = undefined".into(), "globalThis.manifest"),
        ("manifest = {}; modelProvider.complete = () => {}".into(), "`modelProvider` is required"),
        ("manifest.modelProvider.kindId = 'a/b'".into(), "modelProvider.kindId"),
        ("delete manifest.modelProvider.displayName".into(), "displayName"),
        ("manifest.modelProvider.displayName = 'a\\nb'".into(), "displayName"),
        ("manifest.modelProvider.mediaSupport = ['video']".into(), "mediaSupport[0]"),
        ("manifest.egress = ['https://a.example']".into(), "egress[0]"),
        ("manifest.egress = ['a.example', '*.example']".into(), "egress[1]"),
        ("manifest.egress = [{setting: 'url'}]".into(), "not in `settings`"),
        (setting("type: 'secret'") + "; manifest.egress = [{setting: 'k'}]", "holds a URL"),
        (setting("type: 'text'"), "settings[0].type"),
        (setting("type: 'enum'"), "settings[0].options"),
        (setting("type: 'enum', options: ['a'], default: 'b'"), "settings[0].default"),
        (setting("type: 'number', default: '1'"), "must be a number"),
        (setting("type: 'string'}, {key: 'k', title: 'K', type: 'string'"), "repeats `k`"),
        ("modelProvider.complete = 'soon'".into(), "must be a function"),
    ] {
        assert_refused(with_manifest(&change), named);
    }
}

#[test]
fn a_built_in_kind_cannot_be_taken() {
    let refused = with_manifest("manifest.modelProvider.kindId = 'Anthropic'").unwrap_err();
    assert_eq!(refused.code, ProblemCode::AlreadyExists);
}

#[test]
fn a_plugin_past_the_size_limit_is_refused() {
    assert_refused(with_manifest(&" ".repeat(PLUGIN_BYTES)), "the limit is 1 MiB");
}
