//! The kinds of thing that a team defines. The store, the API, the CLI and the test of the IAM lists read
//! this one table.

mod patch;
mod requests;
mod servers;

use schemars::schema_for;
use serde_json::Value;

use crate::agent::AgentRequest;

pub use patch::Patch;
pub use requests::*;
pub use servers::{ApiRequest, AuthRequest, ServerRequest};

macro_rules! kinds {
    ($($kind:ident: $plural:literal, $noun:literal, $prefix:literal, $request:ty, $secrets:expr;)+) => {
        /// In the order in which they can be created: each names only those before it, and agents each other.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind {
            $($kind,)+
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)+];

            /// The route under a team, the command, and the folder in a team's folder.
            pub const fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)+ }
            }

            /// What messages call it.
            pub const fn noun(self) -> &'static str {
                match self { $(Self::$kind => $noun,)+ }
            }

            /// Starts its partition key.
            pub const fn prefix(self) -> &'static str {
                match self { $(Self::$kind => $prefix,)+ }
            }

            /// The JSON Schema of what a user writes.
            pub fn schema(self) -> Value {
                match self { $(Self::$kind => schema_for!($request).to_value(),)+ }
            }

            /// Keys as `secrets_set` spells them. One that is empty or ends in a dot stands for every key under it.
            pub const fn secrets(self) -> &'static [&'static str] {
                match self { $(Self::$kind => &$secrets,)+ }
            }
        }
    };
}

kinds! {
    Plugin: "plugins", "plugin", "PLUGIN", PluginRequest, [];
    Provider: "providers", "provider", "PROVIDER", ProviderRequest, [""];
    Settings: "settings", "settings", "TEAM", SettingsRequest, ["search.api_key"];
    McpServer: "mcp-servers", "MCP server", "SERVER", ServerRequest, ["token", "client_secret", "headers.", "env."];
    Api: "apis", "API", "SERVER", ApiRequest, ["token", "client_secret", "headers."];
    Skill: "skills", "skill", "SKILL", SkillRequest, [];
    Agent: "agents", "agent", "AGENT", AgentRequest, [];
    Trigger: "triggers", "trigger", "TRIGGER", TriggerRequest, ["webhook_secret"];
    Notification: "notifications", "notification", "NOTIFICATION", NotificationRequest, ["secret"];
    Member: "members", "member", "MEMBER", MemberRequest, [];
}

impl Kind {
    /// The fields that a user writes and a reply gives back, which is all but the secrets.
    pub fn fields(self) -> Vec<String> {
        let schema = self.schema();
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields.filter(|(_, field)| field["writeOnly"] != true).map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kinds_fields_leave_out_its_secrets() {
        let mut fields = Kind::McpServer.fields();
        fields.sort();
        assert_eq!(
            fields.join(" "),
            "auth authorization_url client_id client_metadata_url command issuer name plain scopes shared token_url url user_header"
        );
        for kind in Kind::ALL {
            for secret in kind.secrets() {
                assert!(!kind.fields().contains(&secret.trim_end_matches('.').into()), "{secret}");
            }
        }
    }
}
