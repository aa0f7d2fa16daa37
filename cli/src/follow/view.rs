//! What a follower sees: a line for each thing that happens, indented by depth in the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use oa_domain::event::{CallPurpose, Delta, Event, EventKind};
use oa_domain::run::Status;
use oa_domain::usage::Usage;
use oa_domain::wait::{WaitKind, WaitStatus};
use oa_domain::{Name, RunId, WaitId};

use crate::output::{count, dollars};
use crate::terminal::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Styled, WARN, one_line};

const PREVIEW: usize = 100;

/// Where a run stands in its tree. The root has depth 0 and no label.
#[derive(Debug, Clone, Default)]
pub struct Place {
    depth: usize,
    label: String,
}

#[derive(Default)]
pub struct View {
    out: Styled,
    /// The root's model request that is being written, and how much of it has been read.
    live: (u32, usize),
    /// The text of that request which has been shown, until its reply comes.
    writing: String,
    /// The root's last reply, if it was shown live.
    pub streamed: String,
    /// A reply that may be its run's answer, which is shown elsewhere.
    held: BTreeMap<RunId, String>,
    /// The name of the child behind each `delegate` call.
    delegated: BTreeMap<(RunId, String), Name>,
    labels: BTreeMap<Name, u32>,
    /// A child's waits can be reported by its ancestors too.
    waits: BTreeSet<(WaitId, bool)>,
    spent: Usage,
    /// Whether to show sign-in links, which a prompt does otherwise.
    with_links: bool,
}

impl View {
    pub fn new(with_links: bool) -> Self {
        Self { with_links, ..Self::default() }
    }

    /// What there is to write since the last call.
    pub fn take(&mut self) -> Styled {
        mem::take(&mut self.out)
    }

    pub fn place_child(&mut self, parent: &Place, agent: &Name) -> Place {
        let number = self.labels.entry(agent.clone()).and_modify(|number| *number += 1).or_insert(1);
        let label = if *number == 1 { agent.to_string() } else { format!("{agent}#{number}") };
        Place { depth: parent.depth + 1, label }
    }

    pub fn delta(&mut self, delta: &Delta) {
        if delta.request > self.live.0 {
            self.end_writing();
            self.live = (delta.request, 0);
        }
        if delta.request != self.live.0 || delta.offset < self.live.1 {
            return;
        }
        // After a gap the rest comes with the reply.
        if delta.offset == self.writing.len() {
            self.write_live(&delta.text);
        }
        self.live.1 = delta.offset + delta.text.len();
    }

    pub fn event(&mut self, run: RunId, place: &Place, event: &Event) {
        let held = self.held.remove(&run);
        if let Some(text) = held.filter(|_| !matches!(event.kind, EventKind::Finished { .. })) {
            self.text(place, &text);
        }
        let line = match &event.kind {
            EventKind::Started { agent, agent_version, model } => {
                Styled::new(BOLD, format!("● {agent}")).then(DIM, format!(" v{agent_version} on {model}"))
            }
            EventKind::ModelReply { step, purpose, text, usage, .. } => {
                self.reply_text(run, place, text);
                self.spent += *usage;
                let what = match purpose {
                    CallPurpose::Step => format!("step {step}"),
                    CallPurpose::Parser => "parser".into(),
                    CallPurpose::Summary => "summary".into(),
                };
                let total = self.spent.cost_usd.filter(|total| Some(*total) != usage.cost_usd);
                let total = total.map(|total| format!(" ({} so far)", dollars(total))).unwrap_or_default();
                Styled::new(DIM, format!("  {what}: {}{total}", spend(usage)))
            }
            EventKind::ToolCall { tool, arguments, .. } => Styled::new(ACCENT, format!("  → {tool} "))
                .then(PLAIN, one_line(&arguments.to_string(), PREVIEW)),
            EventKind::Delegated { call, agent, .. } => {
                self.delegated.insert((run, call.clone()), agent.clone());
                return;
            }
            EventKind::ToolResult { call, tool, output, is_error, usage } => {
                let child = self.delegated.remove(&(run, call.clone()));
                // A child's spend was counted as it happened.
                self.spent += usage.filter(|_| child.is_none()).unwrap_or_default();
                let source = child.as_ref().map_or(tool.as_str(), Name::as_str);
                let (style, mark) = if *is_error { (BAD, '✗') } else { (GOOD, '←') };
                Styled::new(style, format!("  {mark} {source} ")).then(DIM, one_line(output, PREVIEW))
            }
            EventKind::Message { text, by } => {
                Styled::new(WARN, format!("  {by} says: ")).then(PLAIN, one_line(text, PREVIEW))
            }
            EventKind::ApprovalRequested { approval } if self.waits.insert((approval.id, false)) => {
                Styled::new(WARN, format!("  ? {} needs approval ", approval.tool))
                    .then(DIM, approval.id.to_string())
            }
            EventKind::ApprovalDecided { approval } if self.waits.insert((approval.id, true)) => {
                let style = if approval.status == WaitStatus::Approved { GOOD } else { BAD };
                let by = approval.decided_by.iter().map(|by| format!(" by {by}"));
                let reason = approval.reason.iter().map(|reason| format!(": {}", one_line(reason, PREVIEW)));
                Styled::new(style, format!("  {} {}", approval.tool, approval.status))
                    .then(PLAIN, by.chain(reason).collect::<String>())
            }
            EventKind::WaitStarted { wait }
                if !wait.id.is_approval && self.waits.insert((wait.id, false)) =>
            {
                let what = match wait.kind {
                    WaitKind::Timer => format!("until {}", wait.expires_at),
                    WaitKind::Budget => "for the team's budget to be raised, or for the next month".into(),
                    WaitKind::SignIn => {
                        format!("for a sign-in to {}", wait.server.as_ref().map_or("a server", Name::as_str))
                    }
                    _ => "for an answer".into(),
                };
                let link = wait.url.iter().filter(|_| self.with_links);
                Styled::new(WARN, format!("  ? waiting {what} ")).then(DIM, wait.id.to_string()).then(
                    PLAIN,
                    link.map(|url| format!(" {}", one_line(url, usize::MAX))).collect::<String>(),
                )
            }
            EventKind::Retrying { attempt, code, message, retry_at } => {
                let pause = retry_at.since(event.at).as_secs_f64();
                Styled::new(WARN, format!("  attempt {attempt} failed ({code}); again in {pause:.0} s: "))
                    .then(DIM, one_line(message, PREVIEW))
            }
            EventKind::Warning { text } => Styled::new(WARN, format!("  warning: {}", one_line(text, 400))),
            EventKind::Compacted { messages } => {
                Styled::new(DIM, format!("  summarised {} to fit the context", count(messages, "message")))
            }
            EventKind::Finished { status, steps, usage, .. } if place.depth > 0 => {
                let (style, mark) = if *status == Status::Succeeded { (GOOD, '✓') } else { (BAD, '✗') };
                Styled::new(style, format!("{mark} {status}"))
                    .then(DIM, format!(" after {}: {}", count(steps, "step"), spend(usage)))
            }
            EventKind::Finished { .. } => return self.end_writing(),
            EventKind::ApprovalRequested { .. }
            | EventKind::ApprovalDecided { .. }
            | EventKind::WaitStarted { .. }
            | EventKind::WaitEnded { .. } => return,
        };
        self.line(place, line);
    }

    fn reply_text(&mut self, run: RunId, place: &Place, text: &str) {
        let rest = text.strip_prefix(&self.writing).filter(|_| place.depth == 0 && !self.writing.is_empty());
        if let Some(rest) = rest {
            self.write_live(rest);
            self.streamed = text.into();
        } else if !text.trim().is_empty() {
            self.held.insert(run, text.into());
        }
    }

    fn write_live(&mut self, text: &str) {
        self.writing.push_str(text);
        self.out = self.take().then(PLAIN, text);
    }

    fn end_writing(&mut self) {
        let written = mem::take(&mut self.writing);
        if !written.is_empty() && !written.ends_with('\n') {
            self.out = self.take().line();
        }
    }

    fn text(&mut self, place: &Place, text: &str) {
        text.trim().lines().for_each(|line| self.line(place, Styled::new(PLAIN, format!("  {line}"))));
    }

    fn line(&mut self, place: &Place, line: Styled) {
        self.end_writing();
        let margin = match place.depth {
            0 => String::new(),
            depth => format!("{}{} ", "  │ ".repeat(depth), place.label),
        };
        self.out = self.take().then(DIM, margin).append(line).line();
    }
}

/// `1200 in (1000 cached), 35 out, $0.0012`.
pub fn spend(usage: &Usage) -> String {
    let about = if usage.estimated { "about " } else { "" };
    let cached = match usage.cached_tokens {
        0 => String::new(),
        cached => format!(" ({cached} cached)"),
    };
    let cost = usage.cost_usd.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{about}{} tokens in{cached}, {} out{cost}", usage.input_tokens, usage.output_tokens)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn show(view: &mut View, place: &Place, mut event: Value) {
        event["seq"] = json!(1);
        event["at"] = json!("2026-01-01T00:00:00Z");
        view.event(RunId(place.depth as u128), place, &serde_json::from_value(event).unwrap());
    }

    fn reply(text: &str) -> Value {
        let usage = json!({"input_tokens": 9, "output_tokens": 2, "cached_tokens": 0, "cost_usd": 0.25});
        json!({"type": "model_reply", "step": 1, "purpose": "step", "text": text, "stop_reason": "stop", "usage": usage})
    }

    fn delta(view: &mut View, request: u32, offset: usize, text: &str) {
        view.delta(&Delta { request, offset, text: text.into() });
    }

    #[test]
    fn live_text_is_shown_once_whatever_is_repeated_or_lost() {
        let mut view = View::default();
        delta(&mut view, 1, 0, "Hé");
        delta(&mut view, 1, 0, "Hé");
        delta(&mut view, 1, 6, " you");
        show(&mut view, &Place::default(), reply("Héllo you"));
        delta(&mut view, 1, 3, "llo");
        assert_eq!(view.take().unstyled(), "Héllo you\n  step 1: 9 tokens in, 2 out, $0.2500\n");
        assert_eq!(view.streamed, "Héllo you");
    }

    #[test]
    fn a_childs_lines_carry_its_name_and_add_to_the_spend() {
        let (mut view, root) = (View::default(), Place::default());
        show(&mut view, &root, reply(""));
        view.take();
        view.place_child(&root, &"billing".parse().unwrap());
        let child = view.place_child(&root, &"billing".parse().unwrap());
        show(&mut view, &child, reply("Looking."));
        show(&mut view, &child, json!({"type": "tool_call", "call": "1.1", "tool": "t", "arguments": {}}));
        let expected = "  │ billing#2   step 1: 9 tokens in, 2 out, $0.2500 ($0.5000 so far)\n  \
                        │ billing#2   Looking.\n  │ billing#2   → t {}\n";
        assert_eq!(view.take().unstyled(), expected);
    }
}
