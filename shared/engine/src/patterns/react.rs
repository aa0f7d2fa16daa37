//! Turn, tools, turn, until a turn calls no tool.

pub struct React;

impl super::Pattern for React {}
