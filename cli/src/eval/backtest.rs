//! Replaying a team's past runs on a folder's agents and skills.

use std::collections::BTreeSet;

use comfy_table::{ContentArrangement, Table, presets};
use oa_domain::replay::{Comparison, How, Side, Verdict};
use oa_domain::run::{ErrorCode, Run, Status};
use oa_domain::text::clip;
use oa_domain::tool::sha256_hex;
use oa_domain::{Name, Timestamp};
use serde_json::{Value, json};

use super::allowance::spend_on;
use super::report::{Finding, Outcome, Report, indented};
use super::{ended, patiently};
use crate::apply::{self, Existing, Plan};
use crate::client::Api;
use crate::error::{Error, Result};
use crate::folder::Resource;
use crate::kind::Kind;
use crate::output::{count, dollars, elements, text};
use crate::terminal::{self, BOLD, PLAIN, Styled, harmless};

const WIDTH: u16 = 100;
const ANSWER_BYTES: usize = 120;
/// The settings that decide what a run does.
const SETTINGS: [&str; 2] = ["default_model", "decision_model"];

pub struct Backtest {
    pub since: Timestamp,
    pub agent: Option<Name>,
    pub limit: Option<usize>,
    pub max_cost: Option<f64>,
    pub ignore_unapplied: bool,
}

enum Replayed {
    Compared { trial: Box<Run>, comparison: Box<Comparison> },
    Not { outcome: Outcome, why: String },
}

impl Backtest {
    pub async fn run(self, team: &Api, resources: Vec<Resource>) -> Result<Report> {
        let changed = self.changes(team, resources).await?;
        let (existing, overlay) = (Existing::all(team).await?, overlay(team, &changed).await?);
        // An agent's own runs include those that were delegated to it.
        let listed = team
            .at("runs")
            .with("since", self.since)
            .with("limit", 200)
            .with_some("agent", self.agent.as_ref());
        let listed = listed.with_some("root", self.agent.is_none().then_some(true));
        let listed = listed.list_up_to(self.limit.unwrap_or(usize::MAX)).await?;
        let runs: Vec<Run> = serde_json::from_value(listed.into())?;

        if let Some(agent) = self.agent.as_ref().filter(|_| runs.is_empty()) {
            team.at("agents").at(agent).get().await?;
        }
        warn_of_changed_vendors(&existing, &runs);
        let touched = touched(&changed, &existing, &runs);
        let is_touched = |run: &&Run| touched.contains(&run.agent.key());
        terminal::note(format!(
            "Replaying {}. The changes can reach {} of them, which cost {} on the models that they had: expect about that.",
            count(runs.len(), "run"),
            runs.iter().filter(is_touched).count(),
            dollars(runs.iter().filter(is_touched).map(cost).sum()),
        ));
        // The same backtest finds its earlier trials under the same keys, and so goes on where it left off.
        let definitions = Vec::from_iter(existing.iter().map(|it| [&it.definition, &it.reply["updated_at"]]));
        let key = sha256_hex(json!([overlay, definitions]).to_string());
        let work = async |run, most| replay(team, run, &overlay, &key, most).await;
        let (replayed, spent) = spend_on(&runs, self.max_cost, cost, work).await?;
        Ok(report(&runs, &replayed, spent))
    }

    /// The folder's agents and skills that differ from the team's.
    async fn changes(&self, team: &Api, mut resources: Vec<Resource>) -> Result<Vec<Resource>> {
        let is_tried = |it: &Resource| matches!(it.kind, Kind::Agent | Kind::Skill);
        resources.retain(|it| {
            is_tried(it) || !(self.ignore_unapplied || matches!(it.kind, Kind::Trigger | Kind::Notification))
        });
        for settings in resources.iter_mut().filter(|it| it.kind == Kind::Settings) {
            settings
                .definition
                .as_object_mut()
                .into_iter()
                .for_each(|it| it.retain(|key, _| SETTINGS.contains(&key.as_str())));
            settings.variables.clear();
        }
        let plan = Plan::make(team, resources, apply::Options::default()).await?;
        let (tried, others): (Vec<_>, Vec<_>) =
            plan.changes.iter().filter_map(|it| it.resource()).cloned().partition(is_tried);
        if others.is_empty() {
            return Ok(tried);
        }
        Err(Error::invalid(format!(
            "a backtest tries agents and skills, and these differ from the team's too: {}. Try those with cases, and give --ignore-unapplied to replay the rest",
            Vec::from_iter(others.iter().map(Resource::origin)).join(", ")
        )))
    }
}

/// A recorded reply goes by its provider's name, whatever is behind that now.
fn warn_of_changed_vendors(existing: &[Existing], runs: &[Run]) {
    let Some(oldest) = runs.last().map(|run| run.created_at) else { return };
    let is_newer =
        |it: &&Existing| text(&it.reply["updated_at"]).parse().is_ok_and(|at: Timestamp| at > oldest);
    let vendors = existing.iter().filter(|it| matches!(it.kind, Kind::Provider | Kind::Plugin));
    for changed in vendors.filter(is_newer) {
        terminal::warn(format!(
            "`{}` has changed since some of these runs, whose recorded replies do not try that; cases do",
            changed.name
        ));
    }
}

async fn overlay(team: &Api, changed: &[Resource]) -> Result<String> {
    apply::write::upload_all(team, changed.iter().flat_map(|it| it.contents.values().cloned())).await?;
    let of = |kind| Vec::from_iter(changed.iter().filter(|it| it.kind == kind).map(|it| &it.definition));
    Ok(text(
        &team.at("overlays").post(&json!({"agents": of(Kind::Agent), "skills": of(Kind::Skill)})).await?["id"],
    ))
}

/// The agents whose runs may need a model: those that differ or have changed since, and all that can delegate to them.
fn touched(changed: &[Resource], existing: &[Existing], runs: &[Run]) -> BTreeSet<String> {
    let agents = Vec::from_iter(existing.iter().filter(|it| it.kind == Kind::Agent));
    let names = |kind| {
        BTreeSet::from_iter(changed.iter().filter(|it| it.kind == kind).map(|it| it.name.to_lowercase()))
    };
    let (mut touched, skills) = (names(Kind::Agent), names(Kind::Skill));
    let oldest = runs.last().map(|run| run.created_at);
    let is_newer = |it: &Existing| text(&it.reply["updated_at"]).parse::<Timestamp>().ok() > oldest;
    let skills = skills
        .into_iter()
        .chain(
            existing
                .iter()
                .filter(|it| it.kind == Kind::Skill && is_newer(it))
                .map(|it| it.name.to_lowercase()),
        )
        .collect();
    let has_any = |list: &Value, names: &BTreeSet<String>| {
        elements(list).iter().any(|it| names.contains(&text(it).to_lowercase()))
    };
    loop {
        let reached = agents.iter().filter(|agent| {
            is_newer(agent)
                || has_any(&agent.definition["skills"], &skills)
                || has_any(&agent.definition["delegates"], &touched)
                || (agent.definition["delegation"] == "team" && !touched.is_empty())
        });
        let (before, reached) =
            (touched.len(), Vec::from_iter(reached.map(|agent| agent.name.to_lowercase())));
        touched.extend(reached);
        if touched.len() == before {
            touched.extend((before > 0).then(|| Name::hub().key()));
            return touched;
        }
    }
}

fn cost(run: &Run) -> f64 {
    run.tree_usage.cost_usd.unwrap_or_default()
}

/// Also gives what it has cost this time.
async fn replay(
    team: &Api,
    run: &Run,
    overlay: &str,
    key: &str,
    most: Option<f64>,
) -> Result<(Replayed, f64)> {
    let skipped = |why: String| Ok((Replayed::Not { outcome: Outcome::Skipped, why }, 0.0));
    if !run.status.is_finished() || run.started_at.is_none() {
        return skipped(if run.status.is_finished() {
            "it ended before it began".into()
        } else {
            format!("it is still {}", run.status)
        });
    }
    let request = json!({"step": 1, "overlay": overlay, "max_cost_usd": most});
    for attempt in 1.. {
        let fork = team
            .at("runs")
            .at(run.id)
            .at("fork")
            .idempotency_key(Some(format!("{key} {} {attempt}", run.id)));
        let started = match patiently(async || fork.post(&request).await).await {
            Err(Error::Refused { status: 404 | 410, detail, .. }) => return skipped(detail),
            // The changed agent refuses what the run's caller asked for, as it would refuse the caller.
            Err(Error::Refused { status: 422, detail, .. }) => {
                return Ok((Replayed::Not { outcome: Outcome::Failed, why: detail }, 0.0));
            }
            started => started?,
        };
        let is_earlier = !started["finished_at"].is_null();
        let trial: Run = serde_json::from_value(ended(team, started).await?)?;
        let charged = if is_earlier { 0.0 } else { cost(&trial) };
        match judged(run, trial) {
            Replayed::Not { outcome: Outcome::Unfinished, .. } if is_earlier => {}
            replayed => return Ok((replayed, charged)),
        }
    }
    skipped("it has been tried too often".into())
}

fn judged(original: &Run, mut trial: Run) -> Replayed {
    let error = trial.error.clone();
    let why = error.as_ref().map_or_else(
        || format!("its trial was {}", trial.status),
        |it| format!("{} ({})", it.message, it.code),
    );
    match trial.comparison.take() {
        Some(comparison) if comparison.verdict != Verdict::Inconclusive => {
            Replayed::Compared { trial: trial.into(), comparison }
        }
        Some(_)
            if original.status != Status::Succeeded
                && error.is_none_or(|it| it.code == ErrorCode::Diverged) =>
        {
            let end = original
                .error
                .as_ref()
                .map_or_else(|| "was cancelled".into(), |it| format!("failed with {}", it.code));
            Replayed::Not {
                outcome: Outcome::Skipped,
                why: format!("it {end}, so there is no end to compare"),
            }
        }
        _ => Replayed::Not { outcome: Outcome::Unfinished, why },
    }
}

fn report(runs: &[Run], replayed: &[Replayed], spent: f64) -> Report {
    let compared = replayed.iter().filter_map(|it| {
        if let Replayed::Compared { comparison, .. } = it { Some(&**comparison) } else { None }
    });
    let [same, wording, changed] = [Verdict::Same, Verdict::Wording, Verdict::Changed]
        .map(|it| compared.clone().filter(|other| other.verdict == it).count());
    let not_replayed = runs.len() - compared.clone().count();
    // A trial that stopped at a miss would read as a saving.
    let whole = Vec::from_iter(replayed.iter().filter_map(|it| match it {
        Replayed::Compared { trial, comparison }
            if trial.error.as_ref().is_none_or(|it| it.code != ErrorCode::Diverged) =>
        {
            Some(&**comparison)
        }
        _ => None,
    }));
    let total = |side: fn(&Comparison) -> &Side| {
        let sides = whole.iter().map(|it| side(it));
        (
            sides.clone().filter_map(|it| it.cost_usd).reduce(|sum, cost| sum + cost),
            sides.map(|it| it.steps).sum::<u32>(),
        )
    };
    let ((cost_then, steps_then), (cost_now, steps_now)) = (total(|it| &it.original), total(|it| &it.trial));
    let costs = cost_then
        .zip(cost_now)
        .map(|(then, now)| format!("Cost: {} before, {} now. ", dollars(then), dollars(now)));
    let stopped = compared.count() - whole.len();
    let left_out = (stopped > 0)
        .then(|| format!(" That leaves out {} that stopped at a new call.", count(stopped, "run")));
    let summary = Styled::new(BOLD, format!("{}: {same} the same, {wording} only worded differently, {changed} changed, {not_replayed} not replayed", count(runs.len(), "run")))
        .line()
        .then(PLAIN, format!("{}Steps: {steps_then} before, {steps_now} now.{}", costs.unwrap_or_default(), left_out.unwrap_or_default()))
        .line()
        .then(PLAIN, format!("This backtest cost {}.", dollars(spent)))
        .line();
    let (findings, items): (_, Vec<_>) = runs.iter().zip(replayed).map(finding).unzip();
    let json = json!({
        "same": same, "wording": wording, "changed": changed, "not_replayed": not_replayed, "spent_usd": spent,
        "original": {"cost_usd": cost_then, "steps": steps_then}, "trial": {"cost_usd": cost_now, "steps": steps_now}, "runs": items,
    });
    Report { noun: "run", findings, summary, json }
}

fn finding((run, replayed): (&Run, &Replayed)) -> (Finding, Value) {
    let (outcome, label, detail, item) = match replayed {
        Replayed::Not { outcome, why } => (
            *outcome,
            "not replayed".into(),
            Some(indented(why)),
            json!({"run": run.id, "agent": run.agent, "verdict": "not_replayed", "why": why}),
        ),
        Replayed::Compared { trial, comparison } => {
            let verdict = comparison.verdict;
            let item = json!({"run": run.id, "agent": run.agent, "verdict": verdict, "trial": trial.id, "comparison": comparison});
            let outcome = if verdict == Verdict::Changed { Outcome::Failed } else { Outcome::Passed };
            (outcome, verdict.to_string(), (verdict != Verdict::Same).then(|| describe(comparison)), item)
        }
    };
    (Finding { agent: run.agent.to_string(), name: run.id.to_string(), outcome, label, detail }, item)
}

/// The first difference, side by side.
pub fn describe(Comparison { difference, original, trial, .. }: &Comparison) -> Styled {
    let Some(difference) = difference else { return Styled::default() };
    let what = match difference.how {
        How::Calls => "its calls differ",
        How::Status => "it ends another way",
        How::OutputJson => "its structured output differs",
        How::Files => "its files differ",
        How::Text => "its words differ",
    };
    let heading = |when, side: &Side| {
        format!(
            "{when} ({}, {})",
            count(side.steps, "step"),
            side.cost_usd.map_or("no price".into(), dollars)
        )
    };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH);
    table.add_row([heading("BEFORE", original), heading("NOW", trial)]);
    table.add_row([&difference.original, &difference.trial].map(|text| harmless(text).into_owned()));
    if matches!(difference.how, How::Calls | How::Files) && original.output != trial.output {
        let answer = |side: &Side| {
            side.output.as_deref().map(|it| format!("answer: {}", harmless(&clip(it, ANSWER_BYTES))))
        };
        table.add_row([original, trial].map(|side| answer(side).unwrap_or_else(|| "no answer".into())));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    indented(&format!(
        "At step {} of {}, {what} (trial {}):\n{}",
        difference.step,
        difference.agent,
        difference.run,
        table.trim_fmt()
    ))
}
