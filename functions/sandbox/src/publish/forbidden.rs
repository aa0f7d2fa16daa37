//! Finds, in the syntax tree, what a plugin may not do.
//!
//! This is to tell the author early. It is not what keeps a plugin in: none of these things exists
//! when it runs, however a call is disguised.

use std::collections::BTreeMap;

use oxc::ast::ast::{
    BindingPattern, CallExpression, ChainElement, Expression, ImportDeclaration, ImportDeclarationSpecifier,
    ImportExpression, MemberExpression, ModuleDeclaration, Program, VariableDeclarator,
};
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::{Scoping, SymbolId};
use oxc::span::{GetSpan, Span};

use super::Fault;

/// Longer than any forbidden name, so that a long chain of aliases costs nothing.
const LONGEST_PATH: usize = 8;

/// A global, and the properties that lead on from it.
type Path = Vec<String>;

pub fn check(tree: &Program<'_>, scoping: &Scoping) -> Result<(), Vec<Fault>> {
    let mut finder = Finder { scoping, aliases: BTreeMap::new(), faults: Vec::new() };
    // Twice, because a function can use an alias that is declared below it.
    finder.visit_program(tree);
    finder.faults.clear();
    finder.visit_program(tree);

    for statement in tree.body.iter().filter_map(|statement| statement.as_module_declaration()) {
        let imports_values = match statement {
            ModuleDeclaration::ImportDeclaration(import) => {
                import.import_kind.is_value() && !names_only_types(import)
            }
            ModuleDeclaration::ExportAllDeclaration(export) => export.export_kind.is_value(),
            ModuleDeclaration::ExportFromDeclaration(export) => export.export_kind.is_value(),
            _ => false,
        };
        if imports_values {
            finder.refuse_import(statement.span());
        }
    }
    finder.faults.sort_by_key(|fault| fault.offset);
    if finder.faults.is_empty() { Ok(()) } else { Err(finder.faults) }
}

/// As `import {type A} from "./a"` does, which is stripped whole.
fn names_only_types(import: &ImportDeclaration<'_>) -> bool {
    let is_type = |name: &ImportDeclarationSpecifier<'_>| matches!(name, ImportDeclarationSpecifier::ImportSpecifier(name) if name.import_kind.is_type());
    import.specifiers.as_ref().is_some_and(|names| !names.is_empty() && names.iter().all(is_type))
}

fn is_forbidden(path: &[String]) -> bool {
    let names: Vec<_> = path.iter().map(String::as_str).skip_while(|name| *name == "globalThis").collect();
    let names = names.strip_prefix(&["host"]).unwrap_or(&names);
    match names.strip_prefix(&["session"]).unwrap_or(names) {
        ["todo" | "todos", "get" | "list" | "read", ..] => false,
        ["todo" | "todos", _, ..]
        | ["message", "post", ..]
        | ["subagent", "spawn", ..]
        | ["peer", "send", ..]
        | ["notify", "schedule", ..]
        | ["agents", "create" | "update" | "delete", ..] => true,
        _ => false,
    }
}

struct Finder<'s> {
    scoping: &'s Scoping,
    /// The variables that stand for a global or a part of one.
    aliases: BTreeMap<SymbolId, Path>,
    faults: Vec<Fault>,
}

impl Finder<'_> {
    fn path(&self, expression: &Expression<'_>) -> Option<Path> {
        match expression.get_inner_expression() {
            Expression::Identifier(name) => match self.scoping.get_reference(name.reference_id()).symbol_id()
            {
                // `declare const host` only describes the global.
                Some(symbol) if !self.scoping.symbol_flags(symbol).is_ambient() => {
                    self.aliases.get(&symbol).cloned()
                }
                _ => Some(vec![name.name.to_string()]),
            },
            Expression::ChainExpression(chain) => match &chain.expression {
                ChainElement::TSNonNullExpression(asserted) => self.path(&asserted.expression),
                element => self.member_path(element.member_expression()?),
            },
            other => self.member_path(other.as_member_expression()?),
        }
    }

    fn member_path(&self, member: &MemberExpression<'_>) -> Option<Path> {
        extended(&self.path(member.object())?, member.static_property_name()?)
    }

    fn bind(&mut self, pattern: &BindingPattern<'_>, path: Path) {
        match pattern {
            BindingPattern::BindingIdentifier(name) => _ = self.aliases.insert(name.symbol_id(), path),
            BindingPattern::AssignmentPattern(with_default) => self.bind(&with_default.left, path),
            BindingPattern::ObjectPattern(object) => {
                for property in &object.properties {
                    if let Some(path) = property.key.static_name().and_then(|key| extended(&path, &key)) {
                        self.bind(&property.value, path);
                    }
                }
            }
            BindingPattern::ArrayPattern(_) => {}
        }
    }

    fn refuse_import(&mut self, at: Span) {
        let message = "a plugin is one file and imports nothing; bundle what it needs into it".into();
        self.faults.push(Fault { offset: at.start, message });
    }
}

fn extended(path: &[String], name: &str) -> Option<Path> {
    (path.len() < LONGEST_PATH).then(|| path.iter().cloned().chain([name.into()]).collect())
}

impl<'a> Visit<'a> for Finder<'_> {
    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        if let Some(path) = declarator.init.as_ref().and_then(|value| self.path(value)) {
            self.bind(&declarator.id, path);
        }
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if let Some(path) = self.path(&call.callee).filter(|path| is_forbidden(path)) {
            let message = format!(
                "a plugin may not call `{}`; it has only host.settings, host.fetch and host.models",
                path.join(".")
            );
            self.faults.push(Fault { offset: call.span.start, message });
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.refuse_import(import.span);
    }
}
