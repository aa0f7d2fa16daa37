//! One fresh QuickJS runtime, and the bridge between the code in it and us.
//!
//! Code never waits inside the interpreter. It queues questions (a fetch, a tool call) and stops
//! when it can do no more. So the caller does [`Guest::start`], then repeats [`Guest::advance`],
//! [`Guest::questions`] and [`Guest::answer`]. Only JSON crosses the bridge, and whatever comes out
//! is untrusted: the code can tamper with our JavaScript, which shares its realm.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use oa_domain::limits::{MIB, NESTING};
use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Function, Object, Promise, Runtime, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::limits;

mod web;

/// The file name of the guest's own code in stack traces.
const GUEST_FILE: &str = "guest";

pub struct Options {
    pub time: Duration,
    pub memory: usize,
    pub printed_bytes: usize,
    /// Behind `Math.random` and `crypto`.
    pub random: Box<dyn Fn() -> f64>,
}

/// Why code did not give a value.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("{message}")]
    Threw { message: String, at: Option<Position> },
    #[error("it ran for longer than the limit of {0:?}")]
    Time(Duration),
    #[error("it needed more memory than the limit of {} MiB", .0 / MIB)]
    Memory(usize),
    #[error("it awaits a promise that nothing will settle")]
    Stuck,
    /// It gave us something that cannot be used.
    #[error("{0}")]
    Unusable(String),
}

/// A place in the JavaScript that was run. Both count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

pub struct Ran<T> {
    pub result: Result<T, Halt>,
    pub printed: String,
}

pub fn run<T>(options: Options, work: impl for<'js> FnOnce(&Guest<'js>) -> Result<T, Halt>) -> Ran<T> {
    let Options { time, memory, printed_bytes, random } = options;
    let deadline = Rc::new(Cell::new(Instant::now() + time));
    let printed = Rc::new(RefCell::new(Printed { text: String::new(), room: Some(printed_bytes) }));
    let result =
        fresh_context(deadline.clone(), memory).map_err(|_| Halt::Memory(memory)).and_then(|context| {
            context.with(|ctx| {
                let bridge = bridge(&ctx, printed.clone(), random).map_err(|_| Halt::Memory(memory))?;
                work(&Guest { ctx, bridge, time, memory, deadline })
            })
        });
    Ran { result, printed: printed.take().text }
}

fn fresh_context(deadline: Rc<Cell<Instant>>, memory: usize) -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(memory);
    runtime.set_max_stack_size(limits::STACK);
    runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() >= deadline.get())));
    Context::full(&runtime)
}

fn bridge<'js>(
    ctx: &Ctx<'js>,
    printed: Rc<RefCell<Printed>>,
    random: Box<dyn Fn() -> f64>,
) -> rquickjs::Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("print", Function::new(ctx.clone(), move |line: String| printed.borrow_mut().add(&line))?)?;
    native.set("random", Function::new(ctx.clone(), random)?)?;
    native.set("web", Function::new(ctx.clone(), web::load)?)?;
    ctx.eval::<Function, _>(include_str!("js/bridge.js"))?.call((native,))
}

#[derive(Default)]
struct Printed {
    text: String,
    /// None once a line has not fitted.
    room: Option<usize>,
}

impl Printed {
    /// A line is kept whole or not at all, so that no secret is cut where it could not be blanked.
    fn add(&mut self, line: &str) {
        let Some(room) = self.room else { return };
        self.room = room.checked_sub(line.len() + 1);
        self.text += if self.room.is_some() { line } else { "[too much was printed; the rest is left out]" };
        self.text.push('\n');
    }
}

pub struct Guest<'js> {
    ctx: Ctx<'js>,
    bridge: Object<'js>,
    time: Duration,
    memory: usize,
    deadline: Rc<Cell<Instant>>,
}

impl<'js> Guest<'js> {
    /// Calls `driver`, a function of ours, as `(bridge, input, load)`. `load()` evaluates `code`.
    pub fn start(
        &self,
        driver: &str,
        input: &impl Serialize,
        code: String,
        is_module: bool,
    ) -> Result<Promise<'js>, Halt> {
        let load = move |ctx: Ctx<'js>| {
            let mut options = EvalOptions::default();
            (options.global, options.strict) = (!is_module, is_module);
            options.filename = Some(GUEST_FILE.into());
            ctx.eval_with_options::<Value, _>(code.replace('\0', "\\x00"), options)
        };
        let input = self.value_of(input)?;
        self.attempt(|| {
            let load = Function::new(self.ctx.clone(), load)?;
            self.ctx.eval::<Function, _>(driver)?.call((self.bridge.clone(), input, load))
        })
    }

    /// Runs all that can run. Gives the text that `promise` resolved to, if it has.
    pub fn advance(&self, promise: &Promise<'js>) -> Result<Option<String>, Halt> {
        if let Err(error) = self.ctx.drain_jobs() {
            return Err(error
                .into_value(&self.ctx)
                .map_or(Halt::Memory(self.memory), |thrown| self.halt(thrown)));
        }
        self.attempt(|| promise.result().transpose())
    }

    /// The questions asked since the last call, in order, each with its number.
    pub fn questions<Q: DeserializeOwned>(&self) -> Result<Vec<(u32, Q)>, Halt> {
        let json: String = self.attempt(|| self.bridge.get::<_, Function>("take")?.call(()))?;
        serde_json::from_str(&json).map_err(|error| Halt::Unusable(format!("it sent unusable data: {error}")))
    }

    /// Resolves a question's promise, or rejects it with an `Error` that has this message.
    pub fn answer(&self, question: u32, answer: Result<&impl Serialize, &str>) -> Result<(), Halt> {
        let value = match answer {
            Ok(value) => self.value_of(value)?,
            Err(message) => self.value_of(&message)?,
        };
        self.attempt(|| self.bridge.get::<_, Function>("settle")?.call((question, answer.is_ok(), value)))
    }

    pub fn deadline(&self) -> Instant {
        self.deadline.get()
    }

    /// `wait` takes none of the code's time.
    pub fn untimed<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (began, waited) = (Instant::now(), wait());
        self.deadline.set(self.deadline() + began.elapsed());
        waited
    }

    pub fn out_of_time(&self) -> Halt {
        Halt::Time(self.time)
    }

    fn value_of(&self, value: &impl Serialize) -> Result<Value<'js>, Halt> {
        let json = serde_json::to_vec(value).map_err(|error| Halt::Unusable(error.to_string()))?;
        self.attempt(|| self.ctx.json_parse(json))
    }

    fn attempt<T>(&self, step: impl FnOnce() -> rquickjs::Result<T>) -> Result<T, Halt> {
        match step() {
            // The interrupt can be swallowed, by a promise's executor for one.
            _ if Instant::now() >= self.deadline() => Err(self.out_of_time()),
            Ok(value) => Ok(value),
            Err(rquickjs::Error::Exception) => Err(self.halt(self.ctx.catch())),
            Err(rquickjs::Error::Allocation) => Err(Halt::Memory(self.memory)),
            Err(error) => Err(Halt::Unusable(error.to_string())),
        }
    }

    fn halt(&self, thrown: Value<'js>) -> Halt {
        if Instant::now() >= self.deadline() {
            return self.out_of_time();
        }
        // With no memory left even for an error, QuickJS throws null.
        if thrown.is_null() {
            return Halt::Unusable(format!("{}, or it threw null", Halt::Memory(self.memory)));
        }
        let at = thrown.as_exception().and_then(|error| position(&error.stack()?));
        let shown = self.bridge.get::<_, Function>("show").and_then(|show| show.call((thrown,)));
        match shown {
            Ok(Coerced::<String>(message)) if !message.starts_with("InternalError: out of memory") => {
                Halt::Threw { message, at }
            }
            _ => Halt::Memory(self.memory),
        }
    }
}

/// The innermost frame that is in the guest's own code.
fn position(stack: &str) -> Option<Position> {
    stack.lines().find_map(|frame| {
        let (rest, column) = frame.trim_end_matches(')').rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':')?;
        file.ends_with(GUEST_FILE)
            .then_some(Position { line: line.parse().ok()?, column: column.parse().ok()? })
    })
}

/// Refuses a value so deep that the messages which carry it could not be read.
pub fn check_nesting(what: &str, value: &serde_json::Value) -> Result<(), Halt> {
    fn depth(value: &serde_json::Value) -> usize {
        match value {
            serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            serde_json::Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    if depth(value) <= NESTING {
        return Ok(());
    }
    Err(Halt::Unusable(format!("{what} is nested deeper than the limit of {NESTING}")))
}
