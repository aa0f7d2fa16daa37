//! The command tree.

use clap::{CommandFactory, Parser, Subcommand};
use oa_domain::Name;

use crate::client::Api;
use crate::context::Choice;
use crate::error::Result;
use crate::output::Format;
use crate::terminal;

mod agents;
mod apis;
mod approvals;
mod audit;
mod chat;
mod dev;
mod doctor;
mod eval;
mod files;
mod graph;
mod init;
mod login;
mod members;
mod memories;
mod models;
mod plugins;
mod providers;
mod run;
mod runs;
mod scratch;
mod servers;
mod skills;
mod team_files;
mod teams;
mod threads;
mod tool_sources;
mod triggers;
mod usage;
mod users;
mod verbs;
mod waits;

const FIRST_STEPS: &str = "\
First steps:
  oa init my-team               Write a team that runs without a key
  oa run -f my-team 'a task'    Run it once, with no server
  oa dev                        Start the whole platform on this machine";

/// Runs a team's LLM agents, on AWS Lambda or on this machine.
#[derive(Parser)]
#[command(name = "oa", version, after_help = FIRST_STEPS, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    session: Session,
}

/// What every command can be told.
#[derive(clap::Args)]
pub struct Session {
    #[command(flatten)]
    pub choice: Choice,
    /// How to print the result
    #[arg(short = 'o', long = "output", global = true, value_enum, default_value_t)]
    #[arg(help_heading = "Global options")]
    pub format: Format,
}

impl Session {
    pub fn team(&self, name: &Name) -> Result<Api> {
        Ok(self.choice.connect()?.team(name))
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run an agent's file or a team's folder once, with no server
    Run(run::Run),
    /// Start the whole platform in this process
    Dev(dev::Dev),
    /// Write a starter team folder
    Init(init::Init),
    /// Make a team what its folder says
    Apply(team_files::Apply),
    /// Run a folder's cases, or replay a team's past runs on it
    Eval(eval::Eval),
    /// Write a team as a folder
    Export(team_files::Export),
    /// Create, list and delete teams
    #[command(subcommand, alias = "team")]
    Teams(teams::Teams),
    /// A team's members, with their roles and tokens
    #[command(subcommand, alias = "member")]
    Members(members::Members),
    /// The people who talk to a team's agents: their tokens, sign-ins and erasure
    #[command(subcommand, alias = "user")]
    Users(users::Users),
    /// A team's default models, web search, end users and limits
    #[command(subcommand)]
    Settings(teams::Settings),
    /// Agents, their grants and their versions
    #[command(subcommand, alias = "agent")]
    Agents(agents::Agents),
    /// The patterns that an agent can follow
    #[command(subcommand)]
    Loops(agents::Loops),
    /// Start, follow, steer and cancel runs
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Hold a conversation with an agent
    Chat(chat::Chat),
    /// Conversations that go on from run to run
    #[command(subcommand, alias = "thread")]
    Threads(threads::Threads),
    /// The notes that agents keep
    #[command(subcommand, alias = "memory")]
    Memories(memories::Memories),
    /// Questions, calls, sign-ins and timers that runs wait for
    #[command(subcommand, alias = "wait")]
    Waits(waits::Waits),
    /// Tool calls that wait for a person
    #[command(subcommand, alias = "approval")]
    Approvals(approvals::Approvals),
    /// MCP servers and their tools
    #[command(subcommand, alias = "mcp-server")]
    McpServers(servers::Servers),
    /// REST APIs and Lambda functions as tools
    #[command(subcommand, alias = "api")]
    Apis(apis::Apis),
    /// Agent Skills folders
    #[command(subcommand, alias = "skill")]
    Skills(skills::Skills),
    /// Search and draw a team's agents, tools and skills
    #[command(subcommand)]
    Graph(graph::Graph),
    /// Files for skills and runs to name
    #[command(subcommand)]
    Files(files::Files),
    /// A team's accounts with model vendors
    #[command(subcommand, alias = "provider")]
    Providers(providers::Providers),
    /// The kinds of provider: built in, and from plugins
    #[command(subcommand)]
    ProviderKinds(providers::Kinds),
    /// A provider's models and their prices
    #[command(subcommand, alias = "model")]
    Models(models::Models),
    /// Plugins that add a kind of provider
    #[command(subcommand, alias = "plugin")]
    Plugins(plugins::Plugins),
    /// Start runs from a schedule, a webhook or an event
    #[command(subcommand, alias = "trigger")]
    Triggers(triggers::Triggers),
    /// URLs that hear of finished runs, approvals and alerts
    #[command(subcommand, alias = "notification")]
    Notifications(verbs::Verbs<triggers::NotificationFields>),
    /// A team's agents as tools for an editor or another MCP client
    #[command(subcommand)]
    Mcp(teams::Mcp),
    /// Ask a team's decision model
    Decide(models::Decide),
    /// Show what a team has spent
    Usage(usage::Usage),
    /// Show who changed or erased what, newest first
    Audit(audit::Audit),
    /// Save a server and its token as a context
    Login(login::Login),
    /// The saved servers and tokens
    #[command(subcommand, alias = "context")]
    Contexts(login::ContextVerbs),
    /// Show whose token is in use
    Whoami,
    /// Check the connection, the token and a team, and say what to fix
    Doctor(doctor::Doctor),
    /// Print the JSON Schema of an agent's file, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn run(self) -> Result {
        let session = &self.session;
        match self.command {
            Command::Run(command) => command.run(session).await,
            Command::Dev(command) => command.run().await,
            Command::Init(command) => command.run(),
            Command::Apply(command) => command.run(session).await,
            Command::Eval(command) => command.run(session).await,
            Command::Export(command) => command.run(session).await,
            Command::Teams(command) => command.run(session).await,
            Command::Members(command) => command.run(session).await,
            Command::Settings(command) => command.run(session).await,
            Command::Agents(command) => command.run(session).await,
            Command::Loops(command) => command.run(session).await,
            Command::Runs(command) => command.run(session).await,
            Command::Chat(command) => command.run(session).await,
            Command::Threads(command) => command.run(session).await,
            Command::Waits(command) => command.run(session).await,
            Command::Approvals(command) => command.run(session).await,
            Command::McpServers(command) => command.run(session).await,
            Command::Apis(command) => command.run(session).await,
            Command::Users(command) => command.run(session).await,
            Command::Memories(command) => command.run(session).await,
            Command::Audit(command) => command.run(session).await,
            Command::Skills(command) => command.run(session).await,
            Command::Graph(command) => command.run(session).await,
            Command::Files(command) => command.run(session).await,
            Command::Providers(command) => command.run(session).await,
            Command::ProviderKinds(command) => command.run(session).await,
            Command::Models(command) => command.run(session).await,
            Command::Plugins(command) => command.run(session).await,
            Command::Triggers(command) => command.run(session).await,
            Command::Notifications(command) => command.run(session).await,
            Command::Mcp(command) => command.run(session).await,
            Command::Decide(command) => command.run(session).await,
            Command::Usage(command) => command.run(session).await,
            Command::Login(command) => command.run(session).await,
            Command::Contexts(command) => command.run(session),
            Command::Whoami => session.format.one(&session.choice.connect()?.at("whoami").get().await?),
            Command::Doctor(command) => command.run(session).await,
            Command::Schema => Format::Json.one(&oa_domain::resource::Kind::Agent.schema()),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "oa", &mut script);
                terminal::print(String::from_utf8_lossy(&script))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_of_a_command_clash() {
        Cli::command().debug_assert();
    }
}
