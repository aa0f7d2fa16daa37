//! `oa apply` and `oa export`.

use std::path::PathBuf;

use clap::Args;
use oa_domain::Name;
use serde_json::json;

use super::Session;
use crate::apply::{self, Change, Plan, Subject};
use crate::client::{Api, if_found};
use crate::error::{Error, Result};
use crate::output::{Format, count};
use crate::terminal::{GOOD, Styled};
use crate::{folder, input, terminal};

#[derive(Args)]
pub struct Apply {
    /// Created, if it is new and the token is the operator's
    team: Name,
    /// A team's folder, or one agent's file
    #[arg(short, long, value_name = "FOLDER")]
    file: PathBuf,
    /// Show the differences and change nothing
    #[arg(long)]
    dry_run: bool,
    /// As --dry-run, and fail if there are any
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    options: apply::Options,
    /// Do not ask before deleting
    #[arg(short, long)]
    yes: bool,
}

impl Apply {
    pub async fn run(mut self, session: &Session) -> Result {
        self.dry_run |= self.check;
        if self.options.prune && self.file.is_file() {
            return Err(Error::invalid(
                "--prune needs a team's folder; with one file it would delete all the rest",
            ));
        }
        let resources = folder::load(&self.file)?;
        let (server, name) = (session.choice.connect()?, &self.team);
        let team = server.team(name);
        let is_new = if_found(team.get().await)?.is_none();
        if is_new && server.at("whoami").get().await?["operator"] != true {
            return Err(Error::invalid(format!(
                "there is no team `{name}`, and only the operator can create one"
            )));
        }
        let plan = if is_new {
            Plan::for_new_team(resources).await?
        } else {
            Plan::make(&team, resources, self.options).await?
        };

        let deletes = plan.changes.iter().any(|change| matches!(change, Change::Delete(_)));
        let mut diffs = Diffs::of(&plan, &team, is_new.then_some(name), session.format).await?;
        if self.dry_run || (deletes && input::will_confirm(self.yes)) {
            diffs.print_all()?;
        }
        if plan.extra > 0 && self.file.is_dir() {
            terminal::note(format!(
                "{name} has {} that the folder has not; see --prune",
                count(plan.extra, "thing")
            ));
        }
        let summaries: Vec<_> = plan.changes.iter().map(Change::summary).collect();
        let (changes, unchanged) = (count(summaries.len(), "change"), plan.unchanged);
        let sentence = match (summaries.is_empty(), self.dry_run) {
            (true, _) => format!("{name} is up to date"),
            (false, true) => format!("{changes} to make, {unchanged} unchanged; this was a dry run"),
            (false, false) => format!("{changes} made, {unchanged} unchanged"),
        };
        if !self.dry_run {
            if deletes {
                input::confirm("Go on, and delete what is marked?", self.yes)?;
            }
            if is_new {
                server.at("teams").post(&json!({"name": name})).await?;
                diffs.print(None);
            }
            plan.carry_out(&team, |made| diffs.print(Some(made))).await?;
        }
        let report = json!({"changes": summaries, "unchanged": unchanged, "dry_run": self.dry_run});
        session.format.changed(&report, sentence)?;
        if self.check && (is_new || !summaries.is_empty()) {
            return Err(Error::invalid(format!("{name} differs from {}", self.file.display())));
        }
        Ok(())
    }
}

/// What has yet to be shown, by the change that it is of. The team's own creation has no subject.
struct Diffs(Vec<(Option<Subject>, Styled)>);

impl Diffs {
    /// Worked out before the first write, since each compares with what the team has.
    async fn of(plan: &Plan, team: &Api, new_team: Option<&Name>, format: Format) -> Result<Self> {
        let mut diffs = Vec::new();
        if format == Format::Table {
            diffs.extend(
                new_team.map(|name| (None, Styled::new(GOOD.bold(), format!("+ team {name}")).line())),
            );
            for change in &plan.changes {
                diffs.push((Some(change.subject()), change.diff(team).await?));
            }
        }
        Ok(Self(diffs))
    }

    fn print_all(&mut self) -> Result {
        self.0.drain(..).try_for_each(|(_, diff)| diff.print())
    }

    /// A reader that has gone away must not stop the apply half way. The last line reports it.
    fn print(&mut self, made: Option<Subject>) {
        if let Some(at) = self.0.iter().position(|(subject, _)| *subject == made) {
            _ = self.0.remove(at).1.print();
        }
    }
}

#[derive(Args)]
pub struct Export {
    team: Name,
    /// The folder to write
    #[arg(short, long, value_name = "FOLDER")]
    file: PathBuf,
    /// Overwrite the files that differ from the team
    #[arg(long)]
    force: bool,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result {
        let export = apply::export::Export::fetch(&session.team(&self.team)?, &self.file).await?;
        if let Some(path) = export.files.keys().find(|path| path.exists()).filter(|_| !self.force) {
            let advice =
                "it differs from the team; `oa apply --dry-run` shows how, and --force overwrites it";
            return Err(Error::invalid(advice).about(path.display()));
        }
        export.write()?;
        for path in &export.stale {
            terminal::warn(format!("{} is not in the team; it was left as it is", path.display()));
        }
        let written: Vec<_> = export.files.keys().map(|path| path.display().to_string()).collect();
        let sentence = format!("wrote {} in {}", count(written.len(), "file"), self.file.display());
        session.format.changed(&json!({"written": written}), sentence)
    }
}
