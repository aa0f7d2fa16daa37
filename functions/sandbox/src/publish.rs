//! Turns an author's file into a plugin that can be run, or says what is wrong with it and where.

use std::path::Path;

use oa_domain::Problem;
use oa_domain::limits::PLUGIN_BYTES;
use oa_domain::text::clip;
use oa_ports::sandbox::Compiled;
use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use crate::program::{LineStart, Program};
use crate::{limits, plugin};

mod forbidden;
mod manifest;

const FAULTS_SHOWN: usize = 10;

/// Something wrong, and the byte of the source where it is.
struct Fault {
    offset: u32,
    message: String,
}

/// Blocks its thread, which must be inside a Tokio runtime that another thread drives.
pub fn publish(source: &str) -> Result<Compiled, Problem> {
    Problem::check_size("the plugin", source.len(), PLUGIN_BYTES)?;
    let source = source.trim_start_matches('\u{feff}');
    let program = compile(source).map_err(|faults| refusal(source, faults))?;
    let declared = plugin::declarations(&program).map_err(|halt| {
        let cause = program.explain(&halt);
        Problem::invalid(format!("the plugin failed to load: {}", clip(&cause, limits::ERROR_MESSAGE)))
    })?;
    let (manifest, warnings) = manifest::read(&declared)?;
    let code = serde_json::to_string(&program).map_err(|error| Problem::invalid(error.to_string()))?;
    Ok(Compiled { manifest, code, warnings })
}

/// JavaScript is read as TypeScript that has no types.
fn compile(source: &str) -> Result<Program, Vec<Fault>> {
    let (allocator, path) = (Allocator::default(), Path::new("plugin.ts"));
    let parsed = Parser::new(&allocator, source, SourceType::ts().with_unambiguous(true)).parse();
    check(&parsed.diagnostics)?;
    let mut tree = parsed.program;

    let analysed =
        SemanticBuilder::new_compiler().with_enum_eval(true).with_check_syntax_error(true).build(&tree);
    check(&analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    forbidden::check(&tree, &scoping)?;

    let stripped = Transformer::new(&allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut tree);
    check(&stripped.diagnostics)?;

    let options = CodegenOptions {
        comments: CommentOptions::disabled(),
        source_map_path: Some(path.into()),
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&tree);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let mut lines: Vec<_> =
        tokens.map(|t| LineStart(t.get_dst_line() + 1, t.get_dst_col() + 1, t.get_src_line() + 1)).collect();
    lines.dedup_by_key(|start| start.2);
    Ok(Program { javascript: printed.code, is_module: tree.source_type.is_module(), lines })
}

fn check(diagnostics: &Diagnostics) -> Result<(), Vec<Fault>> {
    let faults = diagnostics.errors().map(|error| Fault {
        // Of "declared here" and "declared again here", the later is the one to fix.
        offset: error.labels.iter().map(|label| label.offset()).max().unwrap_or(0),
        message: error.message.to_string(),
    });
    if diagnostics.has_errors() { Err(faults.collect()) } else { Ok(()) }
}

fn refusal(source: &str, faults: Vec<Fault>) -> Problem {
    let lines = faults.iter().take(FAULTS_SHOWN).map(|Fault { offset, message }| {
        let line = 1 + source.bytes().take(*offset as usize).filter(|byte| *byte == b'\n').count();
        format!("line {line}: {}", clip(message, 300))
    });
    Problem::invalid(lines.collect::<Vec<_>>().join("; "))
}

#[cfg(test)]
mod tests;
