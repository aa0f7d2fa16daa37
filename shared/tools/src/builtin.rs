//! What a built-in tool's file says about it.

use oa_domain::agent::Definition;
use oa_domain::files::Changes;
use oa_domain::model::ToolSpec;
use oa_domain::tool::ToolOutput;
use oa_engine::{Arrival, Builtin, Effect, Grants, Offer, Reach, Scene, read_arguments};
use oa_journal::{CallId, Outcome, Spent, State, Used};
use oa_store::StoreError;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;

use crate::{Access, Toolbox};

/// The type is the tool's arguments. The model is shown its doc comment and those of its fields.
pub(crate) trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const OFFER: Offer = Offer::Always;
    const REACH: Reach = Reach::Outside;
    const IS_A_COMMAND: bool = false;

    fn is_granted(agent: &Definition, grants: &Grants) -> bool;

    /// The error is for the model to read.
    fn effect(self, scene: &Scene<'_>) -> Result<Effect, String>;

    /// For a tool that reads or writes. An error means that nothing has taken effect.
    async fn call(self, _: &Context<'_>) -> Result<Done, StoreError> {
        Ok(ToolOutput::error(format!("`{}` is not a tool that a worker calls.", Self::NAME)).into())
    }

    /// For a tool whose result depends on the clock or on chance: whether a trial has all that its original's
    /// call worked on, and so takes its outcome.
    async fn would_give(&self, _recorded: &Outcome, _: &Context<'_>) -> Result<bool, StoreError> {
        Ok(false)
    }
}

/// The run that a call is made for.
pub struct Context<'a> {
    pub toolbox: &'a Toolbox,
    pub state: &'a State,
    pub access: &'a Access,
    pub call: CallId,
}

pub struct Done {
    pub output: ToolOutput,
    pub spent: Option<Spent>,
    pub used: Option<Used>,
    pub changes: Changes,
    pub arrivals: Vec<Arrival>,
    /// As in [`Outcome`].
    pub basis: Option<String>,
}

impl From<ToolOutput> for Done {
    fn from(output: ToolOutput) -> Self {
        Self { output, spent: None, used: None, changes: Changes::new(), arrivals: Vec::new(), basis: None }
    }
}

pub(crate) const fn declare<T: Tool>() -> Builtin {
    Builtin {
        name: T::NAME,
        offer: T::OFFER,
        reach: T::REACH,
        is_a_command: T::IS_A_COMMAND,
        spec: spec::<T>,
        is_granted: T::is_granted,
        effect: |arguments, scene| read_arguments::<T>(arguments)?.effect(scene),
    }
}

fn spec<T: Tool>() -> ToolSpec {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(plain)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("$schema");
    let about = schema.remove("description").unwrap_or_default();
    let description = about.as_str().unwrap_or_default().replace('\n', " ");
    ToolSpec { name: T::NAME.into(), description, parameters: schema.into() }
}

/// Vendors refuse or weaken unions with null, and Rust's formats mean nothing to them.
fn plain(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("format");
    if let Some(types) = schema.get_mut("type")
        && let Some([only, null]) = types.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *types = only.clone();
    }
}
