//! A published plugin, as it is stored and sent back to be run.

use serde::{Deserialize, Serialize};

use crate::interpreter::{Halt, Position};

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub javascript: String,
    /// It has an `export` or a top-level `await`.
    pub is_module: bool,
    /// In order, each place in `javascript` from which the author's line is another.
    pub lines: Vec<LineStart>,
}

/// A line and column of the JavaScript, and the author's line. All count from 1.
#[derive(Serialize, Deserialize)]
pub struct LineStart(pub u32, pub u32, pub u32);

impl Program {
    /// What went wrong, with the author's line where there is one.
    pub fn explain(&self, halt: &Halt) -> String {
        let line = match halt {
            Halt::Threw { at: Some(at), .. } => self.authors_line(*at),
            _ => None,
        };
        line.map_or_else(|| halt.to_string(), |line| format!("line {line}: {halt}"))
    }

    fn authors_line(&self, at: Position) -> Option<u32> {
        let next = self.lines.partition_point(|start| (start.0, start.1) <= (at.line, at.column));
        self.lines.get(next.saturating_sub(1)).map(|start| start.2)
    }
}
