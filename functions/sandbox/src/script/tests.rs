use oa_domain::Timestamp;
use serde_json::Value;

use super::*;

fn run(script: &RunScript) -> ScriptOutcome {
    Kept::default().run(script.clone()).unwrap()
}

fn script(code: &str) -> RunScript {
    let tools = ["echo", "fail", "git-hub__list"].map(String::from).into();
    RunScript {
        team: None,
        code: code.into(),
        tools,
        seed: 7,
        now: Timestamp(1_800_000_000_000),
        history: Vec::new(),
        id: "a".into(),
        skipped: 0,
    }
}

/// Resumes as the engine does. `echo` answers with its `text`, and `fail` fails.
fn finish(script: &mut RunScript) -> ScriptOutcome {
    loop {
        let calls = match run(script) {
            ScriptOutcome::Awaits { calls } => calls,
            end => return end,
        };
        let answer = |ScriptCall { tool, arguments }| PastCall {
            output: Value::as_str(&arguments["text"]).unwrap_or("no text").into(),
            is_error: tool == "fail",
            tool,
            arguments,
        };
        script.history.push(calls.into_iter().map(answer).collect());
    }
}

#[track_caller]
fn output(code: &str) -> String {
    match finish(&mut script(code)) {
        ScriptOutcome::Returned { output } => output,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn error(code: &str) -> String {
    match finish(&mut script(code)) {
        ScriptOutcome::Failed { error } => error,
        other => panic!("{other:?}"),
    }
}

fn batch_sizes(code: &str) -> Vec<usize> {
    let mut script = script(code);
    assert!(matches!(finish(&mut script), ScriptOutcome::Returned { .. }));
    script.history.iter().map(Vec::len).collect()
}

#[test]
fn the_output_is_what_was_printed_once_and_then_what_was_returned() {
    assert_eq!(output("console.log('a', {b: 1}); await tools.echo(); return [2]"), "a {\"b\":1}\n[2]");
    assert_eq!(output("console.error('only')"), "only");
    assert_eq!(output("return 'text' // a comment at the end"), "text");
    assert_eq!(output("return {m: new Map([['k', 1n]]), s: new Set([1])}"), r#"{"m":{"k":"1"},"s":[1]}"#);
    assert!(output("1 + 1").contains("without returning or printing"));
}

#[test]
fn a_result_is_parsed_only_when_it_is_a_json_object_or_array() {
    let code = r#"const texts = [' {"a": 1}', '[1]', '42', '[not json', ''];
        return Promise.all(texts.map((text) => tools.echo({text})))"#;
    assert_eq!(output(code), r#"[{"a":1},[1],"42","[not json",""]"#);
}

#[test]
fn calls_started_together_are_one_batch_of_at_most_a_turn() {
    assert_eq!(
        batch_sizes("await tools.echo(); await Promise.all([tools.echo(), tools['git-hub__list']()])"),
        [1, 2]
    );
    assert_eq!(
        batch_sizes("await Promise.all(Array.from({length: 300}, () => tools.echo()))"),
        [128, 128, 44]
    );
}

#[test]
fn a_call_that_is_not_awaited_is_still_made() {
    assert_eq!(batch_sizes("[1, 2].forEach(async () => { await tools.echo(); await tools.echo() })"), [2, 2]);
}

#[test]
fn a_failed_call_throws_at_the_line_that_made_it() {
    assert_eq!(output("try { await tools.fail({text: 'denied'}) } catch (e) { return e.message }"), "denied");
    assert_eq!(
        error("console.log('so far')\nawait tools.fail({text: 'denied'})"),
        "so far\nError: denied (line 2)"
    );
}

#[test]
fn an_error_has_the_line_of_the_script() {
    assert!(error("let a = 1\n\na.b.c").ends_with("(line 3)"));
    assert!(error("let a = 1\nlet = = 2").starts_with("SyntaxError"));
    assert!(error("let a = 1\nlet = = 2").ends_with("(line 2)"));
    assert!(error("if (true) {").ends_with("(line 1)"));
    assert_eq!(error("throw {code: 7}"), r#"{"code":7}"#);
}

#[test]
fn only_the_given_tools_exist_and_each_takes_an_object() {
    assert_eq!(output("return Object.keys(tools).join()"), "echo,fail,git-hub__list");
    assert!(error("await tools.other({})").contains("there is no tool other"));
    assert!(error("await tools.echo('text')").contains("takes one object"));
    assert!(error("await tools.echo({toJSON: () => 1})").contains("one object"));
}

#[test]
fn the_clock_and_the_random_numbers_are_the_same_at_every_replay() {
    let code = "for (let i = 0; i < 3; i++) await tools.echo({
        all: [Math.random(), crypto.randomUUID(), Date.now(), new Date(), Date(), new (new Date().constructor)()]});
        return [new Date(), new Date(0), new Date() instanceof Date]";
    assert_eq!(output(code), r#"["2027-01-15T08:00:00.000Z","1970-01-01T00:00:00.000Z",true]"#);
    let draw = |seed| run(&RunScript { seed, ..script("return Math.random()") });
    assert_ne!(draw(1), draw(2));
    // The first output of SplitMix64 from seed 0 is 0xe220a8397b1dcdaf.
    assert_eq!(draw(0), ScriptOutcome::Returned { output: "0.8833108082136426".into() });
}

#[test]
fn a_call_that_differs_from_the_history_fails_the_script() {
    let mut first = script("await tools.echo({text: 'a'})");
    finish(&mut first);
    for code in [
        "try { await tools.echo({text: 'b'}) } catch {}",
        "await tools.fail({text: 'a'})",
        "await Promise.all([tools.echo({text: 'a'}), tools.echo({text: 'a'})])",
        "return 1",
    ] {
        let outcome = run(&RunScript { code: code.into(), ..first.clone() });
        assert!(
            matches!(&outcome, ScriptOutcome::Failed { error } if error.contains("did not repeat")),
            "{code}"
        );
    }
}

#[test]
fn half_of_a_surrogate_pair_is_replaced_and_breaks_nothing() {
    assert_eq!(
        output("const half = '😀'[0]; console.log(half); return half + await tools.echo({text: half})"),
        "�\n��"
    );
}

#[test]
fn a_script_has_no_way_out_but_its_tools() {
    let names = "['host', 'fetch', 'require', 'process', 'std', 'os', 'setTimeout', 'performance']";
    assert_eq!(output(&format!("return {names}.filter((name) => name in globalThis)")), "[]");
    assert!(error("await import('fs')").contains("fs"));
}

#[test]
fn each_limit_stops_the_script_and_is_named() {
    for (code, named) in [
        (
            "const all = []; for (;;) all.push('x'.repeat(1 << 20) + all.length, new Uint8Array(1 << 20))",
            "64 MiB",
        ),
        ("let list = null; for (;;) list = {list}", "64 MiB"),
        ("const f = () => f() + 1; f()", "stack size"),
        ("await new Promise(() => {})", "nothing will settle"),
        ("return 'x'.repeat(2 << 20)", "1 MiB"),
        ("await tools.echo({text: 'x'.repeat(5 << 20)})", "4 MiB"),
        ("let a = {}; for (let i = 0; i < 80; i++) a = {a}; await tools.echo(a)", "limit of 64"),
        ("await Promise.all(Array.from({length: 1001}, () => tools.echo()))", "limit of 1000"),
    ] {
        let error = error(code);
        assert!(error.contains(named), "{code}: {error}");
    }
    let printed = output("for (let i = 0; i < 3000; i++) console.log('x'.repeat(1000)); return 'end'");
    assert!(printed.len() < limits::SCRIPT_OUTPUT + 100 && printed.ends_with("left out]\nend"));
}

#[test]
fn the_web_globals_behave_as_in_a_browser() {
    for (code, expected) in [
        ("new URL('../b?x=1#h', 'https://É.example:443/a/c/d')", r#""https://xn--9ca.example/a/b?x=1#h""#),
        ("[URL.canParse('no'), new URL('http://h:81/p').origin]", r#"[false,"http://h:81"]"#),
        (
            "((u) => (u.searchParams.set('a', 'b c&'), u.pathname = 'x y', u.href))(new URL('http://h/?a=1&z=2&a=3'))",
            "http://h/x%20y?a=b+c%26&z=2",
        ),
        ("new URLSearchParams({a: 'é', b: 1}).toString()", "a=%C3%A9&b=1"),
        ("[...new URLSearchParams('?a=1+2&b')]", r#"[["a","1 2"],["b",""]]"#),
        ("[...new TextEncoder().encode('é😀')]", "[195,169,240,159,152,128]"),
        ("new TextDecoder().decode(new Uint8Array([0, 195, 169, 255]).subarray(1))", "é�"),
        ("[btoa('oa\\xff'), atob('b2E=')]", r#"["b2H/","oa"]"#),
        (
            "((a) => (a.me = a, (b => [b !== a, b.me === b, b.at.getTime()])(structuredClone(a))))({at: new Date(5)})",
            "[true,true,5]",
        ),
        (
            "/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID())",
            "true",
        ),
    ] {
        assert_eq!(output(&format!("return {code}")), expected, "{code}");
    }
}

#[test]
fn a_long_integer_goes_from_one_tool_to_the_next_with_every_digit() {
    let mut passing = script(
        r#"const {id} = await tools.echo({text: '{"id": 123456789012345678901234567890}'}); await tools.echo({id})"#,
    );
    finish(&mut passing);
    assert_eq!(passing.history[1][0].arguments.to_string(), r#"{"id":123456789012345678901234567890}"#);
    assert!(error("await tools.echo({id: 123456789012345678901234567890})").contains("pass a BigInt"));
    let mut showing = script("return [JSON.stringify({id: 2n ** 64n}), 2n ** 64n]");
    let output = r#"["{\"id\":18446744073709551616}","18446744073709551616"]"#.into();
    assert_eq!(finish(&mut showing), ScriptOutcome::Returned { output });
}

#[test]
fn a_kept_script_goes_on_from_its_last_batch_as_a_replay_would() {
    let code = "let all = []; for (let n = 0; n < 3; n++) all.push(await tools.echo({text: `${Math.random()}`})); return all";
    let mut replayed = script(code);
    let end = finish(&mut replayed);
    let leg = |id: &str, skipped: usize| RunScript {
        id: id.into(),
        skipped,
        history: vec![replayed.history[skipped].clone()],
        ..script("")
    };
    let started = || {
        let mut kept = Kept::default();
        kept.run(RunScript { history: replayed.history[..1].into(), ..script(code) }).unwrap();
        kept
    };
    let mut kept = started();
    kept.run(leg("a", 1)).unwrap();
    assert_eq!(kept.run(leg("a", 2)).unwrap(), end);
    for (id, skipped) in [("another", 1), ("a", 2)] {
        assert_eq!(started().run(leg(id, skipped)).unwrap(), ScriptOutcome::Forgotten);
    }
}
