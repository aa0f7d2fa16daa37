//! `oa usage`.

use std::collections::BTreeMap;

use oa_domain::Name;
use oa_domain::usage::Usage as Spend;
use serde_json::{Value, json};

use super::Session;
use crate::error::Result;
use crate::output::{Column, Format, dollars, elements, text};
use crate::terminal;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Dimension {
    Day,
    Agent,
    Model,
}

impl Dimension {
    fn column(self) -> Column {
        match self {
            Self::Day => ("DAY", "/day"),
            Self::Agent => ("AGENT", "/agent"),
            Self::Model => ("MODEL", "/model"),
        }
    }

    fn field(self) -> &'static str {
        self.column().1.trim_start_matches('/')
    }
}

#[derive(clap::Args)]
pub struct Usage {
    team: Name,
    /// What to add up by
    #[arg(long, value_enum, value_delimiter = ',', default_value = "agent,model")]
    by: Vec<Dimension>,
    /// The first day, in UTC [default: the first of this month]
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<String>,
}

const AMOUNTS: [Column; 4] = [
    ("INPUT", "/usage/input_tokens"),
    ("CACHED", "/usage/cached_tokens"),
    ("OUTPUT", "/usage/output_tokens"),
    ("COST", "/usage/cost_usd"),
];

impl Usage {
    pub async fn run(self, session: &Session) -> Result {
        let mut reply = session.team(&self.team)?.at("usage").with_some("since", self.since).get().await?;
        let mut rows = grouped(elements(&reply["items"]), &self.by)?;
        if session.format != Format::Table {
            reply["items"] = rows.into();
            return session.format.one(&reply);
        }
        if let (Some(first), 2..) = (self.by.first(), rows.len()) {
            rows.push(json!({first.field(): "total", "usage": reply["total"]}));
        }
        let columns: Vec<_> = self.by.iter().map(|by| by.column()).chain(AMOUNTS).collect();
        session.format.list(&rows, &columns, "no model has been called in that time")?;
        if let Some(calls) = reply["total"]["unpriced_calls"].as_u64() {
            terminal::note(format!("calls that have no price, and are left out of the cost: {calls}"));
        }
        if let Some(budget) = reply["monthly_budget_usd"].as_f64() {
            let spent = reply["month_cost_usd"].as_f64().unwrap_or_default();
            terminal::note(format!("this month: {} of a budget of {}", dollars(spent), dollars(budget)));
        }
        Ok(())
    }
}

fn grouped(items: &[Value], by: &[Dimension]) -> Result<Vec<Value>> {
    let mut groups = BTreeMap::<Vec<String>, Spend>::new();
    for item in items {
        let key = by.iter().map(|by| text(&item[by.field()])).collect();
        *groups.entry(key).or_default() += serde_json::from_value(item["usage"].clone())?;
    }
    let row = |(key, usage): (Vec<String>, Spend)| {
        let fields = by.iter().map(|by| by.field()).zip(key.into_iter().map(Value::from));
        fields.chain([("usage", json!(usage))]).collect()
    };
    Ok(groups.into_iter().map(row).collect())
}
