//! A run's events from one rest to the next, as the pieces of one reply.

mod ending;
mod seen;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use futures::{StreamExt, stream};
use oa_domain::usage::Usage;
use oa_domain::user::UserView;
use oa_domain::wait::{Wait, WaitKind, WaitStatus};
use oa_journal::Origin;
use oa_runs::{Events, Live, Position, Viewer};

pub use self::ending::Ending;
use self::seen::Seen;
use super::door::Door;
use super::entry::Entry;
use super::text::{News, Sent};
use crate::following::Following;
use crate::prelude::*;

/// Between looks at the time, and at whether a short timer has become a long one.
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub enum Piece {
    Reasoning(String),
    Text(String),
    /// Ends a message, which has had some text.
    TextEnd,
    /// The open message's text is void, and what follows takes its place.
    Retraction,
    /// Of one of the agent's own tools. An end user is shown neither `arguments` nor `output`.
    Call {
        id: String,
        tool: String,
        arguments: Option<Value>,
    },
    Result {
        id: String,
        output: Option<String>,
        is_error: bool,
    },
    /// The last. An end user is shown no usage.
    End(Ending, Option<Usage>),
}

/// Puts a reply into one door's words.
pub trait Writer: Send + 'static {
    /// Otherwise a retraction ends the reply with an error.
    const CAN_RETRACT: bool = false;

    fn open(&mut self) -> Vec<sse::Event>;

    fn write(&mut self, piece: Piece) -> Vec<sse::Event>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Streamed,
    /// Only its last message, once the run is at rest.
    Whole,
    /// The same as it stands now, or stood when the run first came to rest.
    Recalled,
}

pub struct Reply {
    pub origin: Arc<Origin>,
    /// What the hint is about that leads back to a question at its end.
    pub question_hint: Option<Value>,
    following: Following,
    mode: Mode,
    /// Whether a turn's text is meant for the reader, and not a plan, a draft or a try at a schema.
    shows_turns: bool,
    deadline: Option<Timestamp>,
    text: Sent,
    reasoning: Sent,
    last_turn: String,
    has_sent_last_turn: bool,
    /// The waits that began in it, and have not ended.
    open: Vec<Wait>,
    usage: Usage,
    pieces: Vec<Piece>,
}

impl Reply {
    pub async fn open(Door { api, caller, headers, .. }: Door, entry: &Entry, mode: Mode) -> Result<Self> {
        let origin = api.runs.origin(entry.run).await?;
        let position =
            Position { after: start_of(&api, &caller.viewer, entry).await?, ..Position::default() };
        let longest =
            if mode == Mode::Recalled { None } else { api.front.longest_reply(mode == Mode::Streamed) };
        Ok(Self {
            shows_turns: UserView(&origin.definition).shows_turns()
                && origin.definition.output_schema.is_none(),
            origin,
            question_hint: None,
            mode,
            deadline: longest.map(|longest| api.ports.clock.now() + longest),
            following: Following::new(
                api,
                caller,
                headers,
                entry.run,
                position,
                if mode == Mode::Streamed { Live::Everything } else { Live::Answer },
            ),
            text: Sent::default(),
            reasoning: Sent::default(),
            last_turn: String::new(),
            has_sent_last_turn: false,
            open: Vec::new(),
            usage: Usage::default(),
            pieces: Vec::new(),
        })
    }

    pub fn stream<W: Writer>(self, mut writer: W) -> Response {
        let (run, opening) = (self.run_header(), stream::iter(writer.open()));
        let rest = stream::unfold(Some((self, writer)), |state| async {
            let (mut reply, mut writer) = state?;
            let (frames, is_over) = reply.write_next(&mut writer).await;
            Some((stream::iter(frames), (!is_over).then_some((reply, writer))))
        });
        let frames = opening.chain(rest.flatten()).map(Ok::<_, Infallible>);
        (run, Sse::new(frames).keep_alive(KeepAlive::default())).into_response()
    }

    /// Gives the writer all of it, and then answers with what `whole` makes of that.
    pub async fn whole<W: Writer>(mut self, mut writer: W, whole: impl FnOnce(W) -> Response) -> Response {
        while !self.write_next(&mut writer).await.1 {}
        (self.run_header(), whole(writer)).into_response()
    }

    fn run_header(&self) -> [(&'static str, String); 1] {
        [("oa-run", self.following.run.id.to_string())]
    }

    /// Also says whether that was the end.
    async fn write_next<W: Writer>(&mut self, writer: &mut W) -> (Vec<sse::Event>, bool) {
        if let Err(error) = Box::pin(self.read()).await {
            self.end(Ending::Broken(error.into_problem()));
        }
        let mut frames = Vec::new();
        for piece in std::mem::take(&mut self.pieces) {
            let piece = match piece {
                Piece::Retraction if !W::CAN_RETRACT => {
                    Piece::End(Ending::retracted(self.following.run.id), None)
                }
                piece => piece,
            };
            let is_over = matches!(piece, Piece::End(..));
            frames.extend(writer.write(piece));
            if is_over {
                return (frames, true);
            }
        }
        (frames, false)
    }

    async fn read(&mut self) -> Result<()> {
        let clock = self.following.api.ports.clock.clone();
        let time_left = self.deadline.map_or(LOOK_EVERY, |deadline| deadline.since(clock.now()));
        let patience = if self.mode == Mode::Recalled { Duration::ZERO } else { time_left.min(LOOK_EVERY) };
        let page = self.following.next(patience).await?;
        let (is_at_rest, is_late) =
            (page.finished || page.is_waiting, patience.is_zero() && page.events.is_empty());
        if let Some(earlier) = self.take(page) {
            self.end(earlier);
        } else if (is_at_rest || is_late)
            && let Some(ending) = Ending::of(&self.following, is_late).await?
        {
            if let (Some(question), Some(about)) = (ending.question(), &self.question_hint) {
                let hints = self.following.api.runs.hints(self.following.run.team);
                hints.put(about, question.id.to_string(), question.expires_at.since(clock.now())).await?;
            }
            self.end(ending);
        }
        Ok(())
    }

    /// Gives the ending of a recalled reply that its run has gone on from.
    fn take(&mut self, Events { events, progress, reasoning, deltas, .. }: Events) -> Option<Ending> {
        for seen in events.into_iter().filter_map(Seen::of) {
            match seen {
                Seen::Turn { text, thinking, usage } => {
                    self.usage += usage;
                    self.take_turn(text, &thinking);
                }
                Seen::Attempt { text, usage } => {
                    self.usage += usage;
                    self.last_turn = if self.shows_turns { text } else { String::new() };
                    self.has_sent_last_turn = false;
                }
                Seen::Spent(usage) => self.usage += usage,
                Seen::Call { id, tool, arguments } if !self.is_the_clients(&tool) => {
                    self.pieces.push(Piece::Call { id, tool, arguments })
                }
                Seen::Call { .. } => {}
                Seen::Result { id, tool, output, is_error, usage } => {
                    self.usage += usage;
                    self.pieces.extend((!self.is_the_clients(&tool)).then_some(Piece::Result {
                        id,
                        output,
                        is_error,
                    }));
                }
                Seen::WaitStarted(wait) => self.open.push(wait),
                Seen::WaitEnded(wait) if self.mode == Mode::Recalled && self.has_ended_it(&wait) => {
                    return Some(Ending::Waiting(std::mem::take(&mut self.open)));
                }
                Seen::WaitEnded(wait) => self.open.retain(|open| open.id != wait.id),
            }
        }
        if self.mode == Mode::Streamed {
            self.pieces.extend(
                progress.into_iter().map(|line| Piece::Reasoning(format!("{} {}\n", line.agent, line.text))),
            );
            for delta in &reasoning {
                let news = self.reasoning.take(delta);
                self.think(news);
            }
            for delta in if self.shows_turns { &deltas[..] } else { &[] } {
                let news = self.text.take(delta);
                self.say(news);
            }
        }
        None
    }

    fn is_the_clients(&self, tool: &str) -> bool {
        self.origin.tools.iter().any(|own| own.name == tool)
    }

    /// What followed the answer to such a wait is another reply.
    fn has_ended_it(&self, wait: &Wait) -> bool {
        matches!(wait.kind, WaitKind::ClientTool | WaitKind::Question)
            && wait.status == WaitStatus::Answered
            && self.open.iter().any(|open| open.id == wait.id)
    }

    fn take_turn(&mut self, text: String, thinking: &str) {
        let thought = self.reasoning.finish(thinking);
        if self.text.is_empty() {
            self.think(thought);
        }
        if !self.shows_turns {
            return;
        }
        self.has_sent_last_turn = self.mode == Mode::Streamed;
        if self.has_sent_last_turn {
            self.finish_message(&text);
        }
        self.last_turn = text;
    }

    fn finish_message(&mut self, text: &str) {
        let (was_open, news) = (!self.text.is_empty(), self.text.finish(text));
        self.say(news);
        self.pieces.extend((was_open || !text.is_empty()).then_some(Piece::TextEnd));
    }

    fn think(&mut self, news: News) {
        match news {
            News::More(text) | News::Instead(text) if text.is_empty() => {}
            News::More(text) => self.pieces.push(Piece::Reasoning(text)),
            News::Instead(text) => self.pieces.push(Piece::Reasoning(format!("\n\n{text}"))),
        }
    }

    fn say(&mut self, news: News) {
        self.pieces.extend(matches!(news, News::Instead(_)).then_some(Piece::Retraction));
        let (News::More(text) | News::Instead(text)) = news;
        self.pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    }

    fn end(&mut self, ending: Ending) {
        let last_turn = std::mem::take(&mut self.last_turn);
        let last = ending.last_words(&last_turn);
        let was_streamed = self.has_sent_last_turn && last.trim() == last_turn.trim();
        if !last.is_empty() && !was_streamed {
            self.finish_message(last);
        }
        self.pieces
            .push(Piece::End(ending, (self.following.caller.viewer == Viewer::Member).then_some(self.usage)));
    }
}

/// The `seq` that the reply follows. If none of its waits has ended, that is the last there is.
async fn start_of(api: &Api, viewer: &Viewer, Entry { run, since }: &Entry) -> Result<u64> {
    let (mut follower, mut last) =
        (api.runs.reader().follow(*run, viewer.clone(), Position::default(), Live::Nothing), 0);
    while !since.is_empty() {
        let events = follower.next(Duration::ZERO).await?.events;
        if events.is_empty() {
            break;
        }
        for event in events {
            last = event.seq();
            if matches!(Seen::of(event), Some(Seen::WaitEnded(wait)) if since.contains(&wait.id)) {
                return Ok(last);
            }
        }
    }
    Ok(last)
}
