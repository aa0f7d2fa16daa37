//! Shows a change before it is made. No secret is in what it compares.

use std::collections::BTreeSet;

use similar::{ChangeTag, TextDiff};

use super::{Change, Existing, Put, Subject};
use crate::client::Api;
use crate::error::Result;
use crate::folder::Resource;
use crate::kind::{Kind, KindExt, keys};
use crate::output::{text, yaml};
use crate::terminal::{BAD, DIM, GOOD, Styled, WARN};

const CONTEXT_LINES: usize = 2;

impl Change {
    pub async fn diff(&self, team: &Api) -> Result<Styled> {
        let Subject { kind, name } = self.subject();
        let heading =
            |style, sign| Styled::new(style, format!("{sign} {} {name}", kind.noun()).trim_end()).line();
        let Self::Put(put) = self else { return Ok(heading(BAD.bold(), '-')) };
        let Put { resource, before: Some(before), secrets, .. } = &**put else {
            return Ok(heading(GOOD.bold(), '+'));
        };
        let route = kind.route(team).at(&before.name);
        let body = match kind {
            Kind::Plugin => lines(&text(&route.get().await?["source"]), &resource.source()),
            Kind::Skill => files(&route, before, resource).await?,
            _ => lines(&yaml(&before.definition)?, &yaml(&resource.definition)?),
        };
        let secret = |shown: Styled, key| shown.then(WARN, format!("  ~ secret {key}")).line();
        Ok(secrets.iter().fold(heading(WARN.bold(), '~').append(body), secret))
    }
}

async fn files(skill: &Api, before: &Existing, after: &Resource) -> Result<Styled> {
    let (old, new) = (&before.definition["files"], &after.definition["files"]);
    let mut shown = Styled::default();
    for path in keys(old).chain(keys(new)).collect::<BTreeSet<_>>() {
        shown = match (old[&path].as_str(), after.contents.get(&text(&new[&path]))) {
            _ if old[&path] == new[&path] => continue,
            (None, _) => shown.then(GOOD, format!("  + {path}")).line(),
            (_, None) => shown.then(BAD, format!("  - {path}")).line(),
            (Some(sha256), Some(bytes)) => {
                let had = skill.at("files").at(sha256).download().await?;
                let texts = str::from_utf8(&had).ok().zip(str::from_utf8(bytes).ok());
                let changes = texts.map(|(old, new)| lines(old, new)).unwrap_or_default();
                shown.then(WARN, format!("  ~ {path}")).line().append(changes)
            }
        };
    }
    Ok(shown)
}

pub fn lines(old: &str, new: &str) -> Styled {
    let diff = TextDiff::from_lines(old, new);
    let mut shown = Styled::default();
    for (index, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if index > 0 {
            shown = shown.then(DIM, "      …").line();
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (style, sign) = match change.tag() {
                ChangeTag::Equal => (DIM, ' '),
                ChangeTag::Delete => (BAD, '-'),
                ChangeTag::Insert => (GOOD, '+'),
            };
            shown = shown
                .then(style, format!("    {sign} {}", change.value().trim_end_matches(['\r', '\n'])))
                .line();
        }
    }
    shown
}
