//! `jq`, on jaq. bashkit's own misreads every decimal when serde_json keeps numbers digit for digit, as oa has it do.

use std::path::Path;

use async_trait::async_trait;
use bashkit::{Builtin, BuiltinContext, ExecResult};
use clap::Parser;
use jaq_all::data::{self, Runner};
use jaq_all::jaq_core::Vars;
use jaq_all::json::write::{Pp, write};
use jaq_all::json::{Val, read};
use jaq_all::load::FileReportsDisp;

use crate::limits::PIPED;

pub struct Jq;

#[derive(Parser)]
#[command(name = "jq", no_binary_name = true, args_override_self = true)]
struct Options {
    #[arg(default_value = ".")]
    filter: String,
    files: Vec<String>,
    #[arg(short, long)]
    raw_output: bool,
    #[arg(short, long)]
    join_output: bool,
    #[arg(short, long)]
    compact_output: bool,
    #[arg(short = 'M', long)]
    monochrome_output: bool,
    #[arg(short = 'S', long)]
    sort_keys: bool,
    #[arg(short, long)]
    exit_status: bool,
    #[arg(short, long)]
    null_input: bool,
    #[arg(short = 'R', long)]
    raw_input: bool,
    #[arg(short, long)]
    slurp: bool,
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["NAME", "TEXT"])]
    arg: Vec<String>,
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["NAME", "JSON"])]
    argjson: Vec<String>,
}

#[async_trait]
impl Builtin for Jq {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let options = match Options::try_parse_from(context.args) {
            Ok(options) => options,
            Err(usage) => return Ok(ExecResult::err(usage.to_string(), 2)),
        };
        let mut input = Vec::new();
        if options.files.is_empty() {
            input.extend(context.stdin.iter().flat_map(|stdin| stdin.as_bytes()));
        }
        for file in &options.files {
            match context.fs.read_file(&context.cwd.join(Path::new(file))).await {
                Ok(bytes) if input.is_empty() || input.ends_with(b"\n") => input.extend(bytes),
                Ok(bytes) => input.extend([b"\n", &*bytes].concat()),
                Err(error) => return Ok(ExecResult::err(format!("jq: {file}: {error}\n"), 2)),
            }
        }
        let mut output = Vec::new();
        let mut result = match options.run(&input, &mut output) {
            Ok(is_true) => ExecResult::with_code("", i32::from(options.exit_status && !is_true)),
            Err(why) => ExecResult::err(format!("jq: error: {}\n", why.trim_end()), 5),
        };
        result.stdout = output.into();
        Ok(result)
    }
}

impl Options {
    /// Says whether its last output was other than null or false.
    fn run(&self, input: &[u8], output: &mut Vec<u8>) -> Result<bool, String> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for [name, text] in self.arg.as_chunks().0 {
            names.push(name.clone());
            values.push(Val::from(text.clone()));
        }
        for [name, json] in self.argjson.as_chunks().0 {
            names.push(name.clone());
            values.push(read::parse_single(json.as_bytes()).map_err(|error| format!("${name}: {error}"))?);
        }
        let filter = jaq_all::compile_with(&self.filter, jaq_all::defs(), data::funs(), &names).map_err(
            |reports| reports.iter().map(|it| FileReportsDisp::new(it).to_string()).collect::<String>(),
        )?;
        let (runner, mut is_true) = (Runner { null_input: self.null_input, ..Runner::default() }, false);
        let inputs = (&Val::Null, self.inputs(input));
        data::run(
            &runner,
            &filter,
            Vars::new(values),
            inputs,
            |why| why,
            |value| {
                let value =
                    value.map_err(|it| it.get_err().map_or("halted".into(), |error| error.to_string()))?;
                is_true = !matches!(value, Val::Null | Val::Bool(false));
                self.print(&value, output)
            },
        )?;
        Ok(is_true)
    }

    fn inputs<'a>(&self, input: &'a [u8]) -> Box<dyn Iterator<Item = Result<Val, String>> + 'a> {
        let values = read::parse_many(input)
            .map(|value| value.map_err(|error| format!("the input is not JSON: {error}")));
        let line = |line: &[u8]| Ok(Val::utf8_str(line.strip_suffix(b"\n").unwrap_or(line).to_vec()));
        match (self.raw_input, self.slurp) {
            (false, false) => Box::new(values),
            (false, true) => Box::new(std::iter::once(values.collect())),
            (true, false) => Box::new(input.split_inclusive(|byte| *byte == b'\n').map(line)),
            (true, true) => Box::new(std::iter::once(Ok(Val::utf8_str(input.to_vec())))),
        }
    }

    fn print(&self, value: &Val, output: &mut Vec<u8>) -> Result<(), String> {
        let indent = (!self.compact_output).then(|| "  ".into());
        let style = Pp { sep_space: indent.is_some(), indent, sort_keys: self.sort_keys, ..Pp::default() };
        match value {
            Val::TStr(text) if self.raw_output || self.join_output => output.extend_from_slice(text),
            _ => write(output, &style, 0, value).map_err(|error| error.to_string())?,
        }
        output.extend((!self.join_output).then_some(b'\n'));
        if output.len() > PIPED { Err("it printed too much".into()) } else { Ok(()) }
    }
}
