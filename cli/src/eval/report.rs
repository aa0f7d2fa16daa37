//! What an evaluation found: for a person, for a script, and as JUnit XML.

use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::BytesText;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::output::{Format, count};
use crate::terminal::{BAD, GOOD, PLAIN, Styled, WARN, harmless};

/// Of each outcome on a terminal, and five times as many failures.
const SHOWN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    /// There was nothing to try.
    Skipped,
    /// It could not be tried to its end.
    Unfinished,
    Failed,
}

pub struct Finding {
    pub agent: String,
    pub name: String,
    pub outcome: Outcome,
    /// A few words, such as `changed`.
    pub label: String,
    /// Without one, a finding that passed is only counted.
    pub detail: Option<Styled>,
}

pub struct Report {
    /// `run` or `case`.
    pub noun: &'static str,
    pub findings: Vec<Finding>,
    pub summary: Styled,
    pub json: Value,
}

impl Report {
    pub fn finish(mut self, format: Format, junit: Option<&Path>) -> Result {
        if let Some(path) = junit {
            self.junit().and_then(|xml| std::fs::write(path, xml)).map_err(Error::io(path))?;
        }
        let [passed, unfinished, failed] =
            [Outcome::Passed, Outcome::Unfinished, Outcome::Failed].map(|it| self.count(it));
        match format {
            Format::Table => self.for_a_person().print()?,
            format => format.one(&self.json)?,
        }
        let verb = if self.noun == "run" { "changed" } else { "failed" };
        match (failed, unfinished, passed) {
            (1.., ..) => Err(Error::Invalid(format!("{} {verb}", count(failed, self.noun)))),
            (_, 1.., _) => Err(Error::Incomplete(format!(
                "{} could not be finished; run this again to go on",
                count(unfinished, self.noun)
            ))),
            (.., 0) => Err(Error::Incomplete(format!("no {} was tried", self.noun))),
            _ => Ok(()),
        }
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.findings.iter().filter(|it| it.outcome == outcome).count()
    }

    /// The worst come last, next to the summary.
    fn for_a_person(&mut self) -> Styled {
        self.findings.retain(|it| it.detail.is_some());
        self.findings.sort_by_key(|it| it.outcome);
        let mut shown = Styled::default();
        for alike in self.findings.chunk_by_mut(|one, other| one.outcome == other.outcome) {
            let most = if alike[0].outcome == Outcome::Failed { 5 * SHOWN } else { SHOWN };
            for Finding { agent, name, outcome, label, detail } in alike.iter_mut().take(most) {
                let style = match outcome {
                    Outcome::Passed => GOOD,
                    Outcome::Skipped | Outcome::Unfinished => WARN,
                    Outcome::Failed => BAD,
                };
                shown = shown.then(style.bold(), &*label).then(PLAIN, format!(" {name} ({agent})")).line();
                shown = shown.append(detail.take().unwrap_or_default());
            }
            if alike.len() > most {
                shown =
                    shown.then(PLAIN, format!("and {} more, which -o json lists", alike.len() - most)).line();
            }
        }
        let gap = if self.findings.is_empty() { shown } else { shown.line() };
        gap.append(std::mem::take(&mut self.summary))
    }

    fn junit(&self) -> std::io::Result<Vec<u8>> {
        let counts =
            [("failures", Outcome::Failed), ("errors", Outcome::Unfinished), ("skipped", Outcome::Skipped)];
        let counts = counts.map(|(name, outcome)| (name, self.count(outcome).to_string()));
        let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
        xml.create_element("testsuite")
            .with_attributes([("name", "oa eval"), ("tests", &self.findings.len().to_string())])
            .with_attributes(counts.iter().map(|(name, number)| (*name, number.as_str())))
            .write_inner_content(|xml| self.findings.iter().try_for_each(|finding| finding.write(xml)))?;
        Ok(xml.into_inner())
    }
}

impl Finding {
    fn write(&self, xml: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let element = match self.outcome {
            Outcome::Passed => "system-out",
            Outcome::Skipped => "skipped",
            Outcome::Unfinished => "error",
            Outcome::Failed => "failure",
        };
        // XML has no way to write most control characters.
        let legal = |text: &str| harmless(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        let detail = legal(&self.detail.as_ref().map(Styled::unstyled).unwrap_or_default());
        let message = (self.outcome != Outcome::Passed).then_some(("message", self.label.as_str()));
        let case = xml
            .create_element("testcase")
            .with_attributes([("classname", &*self.agent), ("name", &legal(&self.name))]);
        case.write_inner_content(|xml| {
            xml.create_element(element)
                .with_attributes(message)
                .write_text_content(BytesText::new(&detail))
                .map(drop)
        })
        .map(drop)
    }
}

pub fn indented(text: &str) -> Styled {
    text.lines().fold(Styled::default(), |shown, line| shown.then(PLAIN, format!("  {line}")).line())
}
