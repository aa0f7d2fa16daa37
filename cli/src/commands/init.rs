//! `oa init`: the manual's example team, as a folder to start from.

use std::path::PathBuf;

use crate::apply::export::Export;
use crate::error::{Error, Result};
use crate::kind::Kind;
use crate::terminal;

const SCHEMA_FILE: &str = "agent.schema.json";

macro_rules! example {
    ($($path:literal),+) => {
        &[$(($path, include_str!(concat!("../../../docs/examples/support/", $path)))),+]
    };
}

const FILES: &[(&str, &str)] = example![
    "team.yaml",
    "agents/billing.yaml",
    "agents/technical.yaml",
    "agents/triage.yaml",
    "plugins/offline.ts",
    "providers/offline.yaml",
    "skills/billing-policy/SKILL.md",
    "skills/routing/SKILL.md",
    "skills/troubleshooting/SKILL.md"
];

#[derive(clap::Args)]
pub struct Init {
    /// Where to write it; no file is overwritten
    #[arg(default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub fn run(self) -> Result {
        let mut starter = Export::default();
        starter
            .files
            .insert(self.folder.join(SCHEMA_FILE), format!("{:#}\n", Kind::Agent.schema()).into_bytes());
        for (path, text) in FILES {
            let for_editors = format!("# yaml-language-server: $schema=../{SCHEMA_FILE}\n");
            let heading = if path.starts_with("agents/") { for_editors.as_str() } else { "" };
            starter.files.insert(self.folder.join(path), format!("{heading}{text}").into_bytes());
        }
        if let Some(path) = starter.files.keys().find(|path| path.exists()) {
            return Err(
                Error::invalid("it is there already; give `oa init` a new folder").about(path.display())
            );
        }
        starter.write()?;
        let folder = self.folder.display();
        terminal::print(format!("wrote a team of three agents in {folder}"))?;
        terminal::note(format!(
            "It needs no key: its model matches words and is no LLM. Try it:\n  \
             oa run -f {folder} 'I was charged twice and need a refund'\n\
             Add --model anthropic/claude-sonnet-5-5, with ANTHROPIC_API_KEY set, for a real one."
        ));
        Ok(())
    }
}
