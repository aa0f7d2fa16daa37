//! Running a folder's cases.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use oa_domain::Name;
use oa_domain::model::{BYTES_OF_A_TOKEN, ModelName};
use oa_domain::run::{ErrorCode, Run};
use oa_domain::text::remedy;
use oa_domain::tool::{offered_name, sha256_hex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::allowance::spend_on;
use super::case::{Case, FOLDER, File};
use super::expect::{Call, Judge, Made};
use super::report::{Finding, Outcome, Report, indented};
use super::{ended, events_of_tree};
use crate::client::{Api, if_found};
use crate::error::{About, Error, Result};
use crate::folder::{self, Resource};
use crate::kind::{Kind, KindExt};
use crate::output::{count, dollars, text};
use crate::terminal::{self, BOLD, PLAIN, Styled};

/// Holds the tries of an evaluation that has not finished, a line each.
const PROGRESS: &str = ".progress.jsonl";
/// For the estimate: what a request has beside the case's own text, and a reply.
const TOKENS_OF_A_REQUEST: usize = 1_000;
const TOKENS_OF_A_REPLY: f64 = 300.0;

pub struct Suite {
    cases: Vec<(Case, Vec<File>)>,
    progress: PathBuf,
    /// Of the team's definitions.
    digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Try {
    /// A digest of the team, the case and the try's number.
    key: String,
    faults: Vec<String>,
    /// Its faults say why, and nothing of the agent.
    is_unfinished: bool,
    cost_usd: f64,
}

impl Suite {
    pub fn load(
        root: &Path,
        resources: &[Resource],
        model: Option<&ModelName>,
        agent: Option<&Name>,
        limit: Option<usize>,
    ) -> Result<Self> {
        let (folder, mut cases, mut names) = (root.join(FOLDER), Vec::new(), BTreeSet::new());
        for path in if folder.is_dir() { folder::documents(&folder)? } else { Vec::new() } {
            let (case, files) = Case::load(&path, root)?;
            check(&case, resources).about(path.display())?;
            if !names.insert(case.name.clone()) {
                return Err(Error::invalid(format!("another case is named `{}` too", case.name))
                    .about(path.display()));
            }
            cases.push((case, files));
        }
        cases.retain(|(case, _)| agent.is_none_or(|agent| agent.is(&case.agent)));
        cases.truncate(limit.unwrap_or(usize::MAX));
        if cases.is_empty() {
            return Err(Error::invalid("there are no such cases; `oa runs save-case` writes one from a run")
                .about(folder.display()));
        }
        let digest =
            sha256_hex(json!([Vec::from_iter(resources.iter().map(|it| &it.definition)), model]).to_string());
        Ok(Self { cases, progress: folder.join(PROGRESS), digest })
    }

    pub async fn run(&self, team: &Api, max_cost: Option<f64>) -> Result<Report> {
        let saved = fs::read_to_string(&self.progress).unwrap_or_default();
        let earlier = saved.lines().filter_map(|line| serde_json::from_str::<Try>(line).ok());
        let earlier = BTreeMap::from_iter(earlier.map(|it| (it.key.clone(), it)));
        let mut tries = Vec::new();
        for (case, files) in &self.cases {
            let (request, estimate) = (request(team, case, files).await?, estimate(team, case).await?);
            let key = |number| sha256_hex(json!([self.digest, case, request, number]).to_string());
            tries.extend((0..case.repeats()).map(|number| (case, request.clone(), key(number), estimate)));
        }
        let to_make =
            Vec::from_iter(tries.iter().filter(|(_, _, key, _)| !earlier.contains_key(key)).map(|it| it.3));
        let cost = to_make
            .iter()
            .copied()
            .sum::<Option<f64>>()
            .map_or("an unknown cost: a model has no price".into(), |it| format!("roughly {}", dollars(it)));
        terminal::note(format!(
            "Making {} of {}, at {cost}.",
            count(to_make.len(), "run"),
            count(self.cases.len(), "case")
        ));

        let is_judged = self.cases.iter().any(|(case, _)| case.expect.judge.is_some());
        let judge = if is_judged { Some(Judge::of(team).await?) } else { None };
        let work = async |(case, request, key, _): &(&Case, Value, String, Option<f64>), most| match earlier
            .get(key)
        {
            Some(made) => Ok((made.clone(), 0.0)),
            None => {
                self.make(team, case, request, key, most, judge).await.about(format!("case `{}`", case.name))
            }
        };
        let (made, spent) = spend_on(&tries, max_cost, |it| it.3.unwrap_or_default(), work).await?;
        if made.iter().all(|it| !it.is_unfinished) {
            _ = fs::remove_file(&self.progress);
        }
        Ok(self.report(made, spent))
    }

    async fn make(
        &self,
        team: &Api,
        case: &Case,
        request: &Value,
        key: &str,
        most: Option<f64>,
        judge: Option<Judge>,
    ) -> Result<(Try, f64)> {
        use ErrorCode::{DeadLetter, KeyRejected, NoCredit, RateLimited, Unavailable};
        let mut request = request.clone();
        request["max_cost_usd"] = json!(most);
        let reply = ended(team, team.at("trials").post(&request).await?).await?;
        let (events, run) = (events_of_tree(team, &reply).await?, serde_json::from_value::<Run>(reply)?);
        let calls = Vec::from_iter(events.iter().flat_map(|events| Made::all(events, &case.tools)));
        // A child's outage reaches its parent only as a tool's error.
        let outages = [DeadLetter, KeyRejected, NoCredit, RateLimited, Unavailable].map(|code| json!(code));
        let outage = events
            .iter()
            .flatten()
            .find(|event| event["type"] == "finished" && outages.contains(&event["error"]["code"]));
        let faults = outage.map_or_else(
            || case.expect.faults(&run, &calls),
            |event| Ok(vec![text(&event["error"]["message"])]),
        )?;
        let mut made = Try {
            key: key.into(),
            faults,
            is_unfinished: outage.is_some(),
            cost_usd: run.tree_usage.cost_usd.unwrap_or_default(),
        };
        if let Some((statement, judge)) =
            case.expect.judge.as_ref().zip(judge).filter(|_| made.faults.is_empty())
        {
            let (is_true, cost) = judge.finds_true(team, statement, &run).await?;
            made.cost_usd += cost;
            made.faults.extend((!is_true).then(|| format!("the judge finds it false that: {statement}")));
        }
        if !made.is_unfinished {
            // In a folder that cannot be written, an interruption only costs the tries again.
            let file = fs::File::options().append(true).create(true).open(&self.progress);
            _ = file.and_then(|mut file| file.write_all(format!("{}\n", json!(made)).as_bytes()));
        }
        let cost = made.cost_usd;
        Ok((made, cost))
    }

    fn report(&self, made: Vec<Try>, spent: f64) -> Report {
        let (mut made, mut findings, mut items) = (made.into_iter(), Vec::new(), Vec::new());
        for (case, _) in &self.cases {
            let tries = Vec::from_iter(made.by_ref().take(case.repeats() as usize));
            let passed = tries.iter().filter(|it| it.faults.is_empty()).count();
            let (outcome, word) = match tries.iter().any(|it| !it.faults.is_empty() && !it.is_unfinished) {
                true => (Outcome::Failed, "failed"),
                false if passed < tries.len() => (Outcome::Unfinished, "unfinished"),
                false => (Outcome::Passed, "passed"),
            };
            let faults = Vec::from_iter(BTreeSet::from_iter(tries.iter().flat_map(|it| it.faults.clone())));
            let rate = (tries.len() > 1)
                .then(|| format!("{passed} of {} passed ({}%)", tries.len(), passed * 100 / tries.len()));
            let detail = Some(indented(&Vec::from_iter(rate.into_iter().chain(faults.clone())).join("\n")));
            findings.push(Finding {
                agent: case.agent.to_string(),
                name: case.name.clone(),
                outcome,
                label: word.into(),
                detail,
            });
            items.push(json!({
                "name": case.name, "agent": case.agent, "outcome": word, "tries": tries.len(), "passed": passed,
                "pass_rate": passed as f64 / tries.len() as f64, "faults": faults, "cost_usd": tries.iter().map(|it| it.cost_usd).sum::<f64>(),
            }));
        }
        let [passed, failed, unfinished] = [Outcome::Passed, Outcome::Failed, Outcome::Unfinished]
            .map(|it| findings.iter().filter(|other| other.outcome == it).count());
        let summary = Styled::new(
            BOLD,
            format!(
                "{}: {passed} passed, {failed} failed, {unfinished} unfinished",
                count(findings.len(), "case")
            ),
        );
        let summary = summary.then(PLAIN, format!(", for {}", dollars(spent))).line();
        let json = json!({"passed": passed, "failed": failed, "unfinished": unfinished, "spent_usd": spent, "cases": items});
        Report { noun: "case", findings, summary, json }
    }
}

fn check(case: &Case, resources: &[Resource]) -> Result {
    let agents = resources.iter().filter(|it| it.kind == Kind::Agent).map(|it| it.name.as_str());
    if !case.agent.is(Name::hub()) && !agents.clone().any(|name| case.agent.is(name)) {
        return Err(Error::invalid(format!(
            "agent: the folder has no `{}`; {}",
            case.agent,
            remedy(case.agent.as_str(), agents)
        )));
    }
    Ok(())
}

async fn request(team: &Api, case: &Case, files: &[File]) -> Result<Value> {
    check_forbidden(team, case).await.about(format!("case `{}`", case.name))?;
    let mut attachments = Vec::new();
    for (name, bytes) in files {
        attachments.push(json!({"sha256": team.upload(bytes.clone()).await?, "name": name}));
    }
    let Case { agent, user, history, input, client_tools, options, tools, .. } = case;
    Ok(json!({
        "agent": agent, "user": user, "history": history, "input": input, "attachments": attachments,
        "client_tools": client_tools, "options": options, "results": tools,
    }))
}

/// A misspelt tool or argument in `never_calls` would be a check that cannot fail.
async fn check_forbidden(team: &Api, case: &Case) -> Result {
    let forbidden = case.expect.forbidden();
    let mut known =
        BTreeMap::from_iter(oa_tools::BUILTINS.iter().map(|tool| (tool.name.to_owned(), Value::Null)));
    known.extend(case.client_tools.iter().map(|tool| (tool.name.clone(), tool.parameters.clone())));
    let needs_sources = forbidden.iter().any(|call| !known.contains_key(&call.tool));
    for kind in [Kind::McpServer, Kind::Api].into_iter().filter(|_| needs_sources) {
        for source in kind.route(team).list().await? {
            let name = oa_document::typed::<Name>(source["name"].clone())?;
            for tool in kind.route(team).at(&name).at("tools").list().await? {
                known.insert(offered_name(&name, &text(&tool["name"])), tool["input_schema"].clone());
            }
        }
    }
    let refuse = |fault: String| Err(Error::invalid(format!("never_calls: {fault}")));
    for Call { tool, arguments, .. } in forbidden {
        let Some(schema) = known.get(&tool) else {
            return refuse(format!(
                "the team has no tool `{tool}`; {}",
                remedy(&tool, known.keys().map(String::as_str))
            ));
        };
        let Some(properties) = schema["properties"].as_object().filter(|it| !it.is_empty()) else { continue };
        for (name, value) in &arguments {
            match properties.get(name).map(|it| it["type"].as_str()) {
                None => {
                    return refuse(format!(
                        "`{tool}` has no argument `{name}`; {}",
                        remedy(name, properties.keys().map(String::as_str))
                    ));
                }
                Some(Some(kind)) if (kind == "string") != value.is_string() => {
                    return refuse(format!(
                        "`{name}` of `{tool}` is of the type {kind}, so it is never {value}"
                    ));
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

/// A step for each result and one more, each of which reads the whole case. None for a model with no price.
async fn estimate(team: &Api, case: &Case) -> Result<Option<f64>> {
    let agent = if_found(Kind::Agent.route(team).at(&case.agent).get().await)?.unwrap_or_default();
    let model = agent["model"].get("name").unwrap_or(&agent["model"]);
    let Ok(model) = text(model).parse::<ModelName>() else { return Ok(None) };
    let models = Kind::Provider.route(team).at(&model.provider).at("models");
    let entry = match if_found(models.at(&model.id).get().await)? {
        Some(entry) => entry,
        None => models.post(&json!({"id": model.id})).await.unwrap_or_default(),
    };
    let prices = entry.get("prices").filter(|it| !it.is_null()).unwrap_or(&entry["defaults"]["prices"]);
    let tokens = (json!(case).to_string().len() + text(&agent["instructions"]).len()) / BYTES_OF_A_TOKEN
        + TOKENS_OF_A_REQUEST;
    let step = |(input, output): (f64, f64)| (tokens as f64 * input + TOKENS_OF_A_REPLY * output) / 1e6;
    Ok(prices["input"]
        .as_f64()
        .zip(prices["output"].as_f64())
        .map(|prices| step(prices) * (case.tools.len() + 1) as f64))
}
