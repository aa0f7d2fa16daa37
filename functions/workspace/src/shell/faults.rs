//! Where bashkit would give a wrong result and call it a success.

use std::path::Path;

use async_trait::async_trait;
use bashkit::hooks::{HookAction, ToolEvent};
use bashkit::{BashBuilder, Builtin, BuiltinContext, ExecResult};

const NOT_FOUND: i32 = 127;
/// Past these bashkit leaves a range as it is written, and ends `seq` early.
const RANGE: u64 = 10_000;
const SEQ_LINES: f64 = 100_000.0;

/// Its `zip` and `unzip` have a format of their own, and its `tar` cuts long names.
const WITHDRAWN: [(&str, &str); 3] =
    [("zip", "python3 -m zipfile -c"), ("unzip", "python3 -m zipfile -e"), ("tar", "python3 -m tarfile")];

struct Withdrawn((&'static str, &'static str));

/// bashkit's own reads its input as text.
struct Tee;

pub fn guard(shell: BashBuilder) -> BashBuilder {
    let shell =
        WITHDRAWN.into_iter().fold(shell, |shell, tool| shell.builtin(tool.0, Box::new(Withdrawn(tool))));
    shell.builtin("tee", Box::new(Tee)).before_tool(Box::new(|call: ToolEvent| match refusal(&call) {
        Some(why) => HookAction::Cancel(why),
        None => HookAction::Continue(call),
    }))
}

fn refusal(ToolEvent { name, args }: &ToolEvent) -> Option<String> {
    let keeps = |word: &String| {
        word == "--no-clobber" || word.starts_with('-') && !word.starts_with("--") && word.contains('n')
    };
    (name == "mv" && args.iter().any(keeps)).then(|| "mv has no -n here: test for the file first".into())
}

/// Why the command would be cut short unseen, as far as its text shows.
pub fn in_text(command: &str) -> Option<String> {
    let is_too_long = |range: &str| {
        let (from, to) = range.split_once("..")?;
        Some(from.parse::<i64>().ok()?.abs_diff(to.parse().ok()?) >= RANGE)
    };
    let mut braced = command.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let range = braced.find(|range| is_too_long(range) == Some(true))?;
    Some(format!("{{{range}}} is over the limit of {RANGE} words; use seq, for up to {SEQ_LINES}"))
}

/// Of a background job or a built-in tool that meets a limit, the shell only prints a line, and goes on.
pub fn in_errors(stderr: &str) -> Option<String> {
    let line = stderr.lines().find(|line| {
        line.starts_with("bash: line ") && line.contains(": resource limit exceeded: ")
            || line.starts_with("bash: fork: retry: ") && line.contains("background jobs")
            || line.ends_with(") exceeded; output truncated")
    });
    line.map(String::from)
}

#[async_trait]
impl Builtin for Withdrawn {
    async fn execute(&self, _: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let Self((name, other)) = self;
        Ok(ExecResult::err(format!("{name}: command not found; use {other}\n"), NOT_FOUND))
    }
}

#[async_trait]
impl Builtin for Tee {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let input = context.stdin.map_or(&[][..], |stdin| stdin.as_bytes());
        let (options, files): (Vec<_>, Vec<_>) = context.args.iter().partition(|word| word.starts_with('-'));
        if let Some(option) = options.iter().find(|option| !["-a", "--append"].contains(&option.as_str())) {
            return Ok(ExecResult::err(format!("tee: unknown option {option}\n"), 1));
        }
        let mut result = ExecResult::with_code("", 0);
        result.stdout = input.into();
        for file in files {
            let path = context.cwd.join(Path::new(file));
            let written = match file.as_str() {
                "/dev/stderr" => {
                    result.stderr = input.into();
                    Ok(())
                }
                _ if options.is_empty() => context.fs.write_file(&path, input).await,
                _ => context.fs.append_file(&path, input).await,
            };
            if let Err(error) = written {
                return Ok(ExecResult::err(format!("tee: {file}: {error}\n"), 1));
            }
        }
        Ok(result)
    }
}
