//! Plugins, each named by the provider kind that it adds.

use oa_domain::TeamId;
use oa_domain::limits::PLUGIN_BYTES;
use oa_domain::provider::Provider;
use oa_domain::resource::PluginRequest;
use oa_domain::tool::sha256_hex;
use oa_plugin::manifest::{Manifest, Plugin};
use oa_ports::BlobKey;
use oa_ports::sandbox::{Compiled, Publish};
use oa_store::Item;

use crate::openapi::{Describe, Operation};
use crate::prelude::*;
use crate::resource::tidy;

const EXAMPLE: &str = r#"globalThis.manifest = {modelProvider: {kindId: "echo", displayName: "Echo"}};
modelProvider.complete = ({messages}) => ({
  schemaVersion: 1,
  assistant: {text: messages.at(-1).content, toolCalls: []},
  usage: {inputTokens: 1, outputTokens: 1, cachedTokens: 0},
  stopReason: "stop",
});"#;

pub fn routes() -> Vec<Route> {
    let (all, one) = ("/teams/{team}/plugins", "/teams/{team}/plugins/{name}");
    let admin = Needs(Permission::ProviderWrite);
    vec![
        Route::post(all, admin, create)
            .named("create_plugin", "Publish a plugin, which adds a provider kind")
            .holds("the plugin", PLUGIN_BYTES)
            .example(json!({"source": EXAMPLE})),
        Route::get(all, Member, list).named("list_plugins", "List the plugins"),
        Route::get(one, Member, get).named("get_plugin", "Get a plugin by its kindId, with its source"),
        Route::put(one, admin, replace)
            .named("replace_plugin", "Publish a plugin's next version")
            .holds("the plugin", PLUGIN_BYTES)
            .example(json!({"source": EXAMPLE})),
        Route::delete(one, admin, delete).named("delete_plugin", "Delete a plugin that no provider uses"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct PublishQuery {
    /// If a plugin already has this `kindId`, publish its next version.
    #[serde(default)]
    replace: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Plugin")]
struct PluginView {
    kind_id: Name,
    display_name: String,
    /// From 1. It rises when the source changes.
    version: u32,
    manifest: Manifest,
    source_sha256: String,
    /// Only when one plugin is fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// Only when it is published.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

fn view(Named { name, created_at, updated_at, body, .. }: Named<Plugin>) -> PluginView {
    let Plugin { manifest, version, source_sha256, .. } = body;
    PluginView {
        kind_id: name,
        display_name: manifest.display_name.clone(),
        version,
        manifest,
        source_sha256,
        source: None,
        warnings: None,
        created_at,
        updated_at,
    }
}

/// What the team's plugin of the same kind must be, for a file to be published.
#[derive(Clone, Copy, PartialEq)]
enum Existing {
    Absent,
    Present,
    Either,
}

/// A 201, or a 200 when `replace` has found a plugin to replace.
struct Published {
    plugin: Tagged<PluginView>,
    is_new: bool,
}

impl IntoResponse for Published {
    fn into_response(self) -> Response {
        if self.is_new { self.plugin.made().into_response() } else { self.plugin.into_response() }
    }
}

impl Describe for Published {
    fn as_result(operation: &mut Operation<'_>) {
        operation.gives_json::<PluginView>(201, "Created.");
        operation.gives_json::<PluginView>(200, "With `replace`: a plugin already had this kind.");
    }
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Query(query): Query<PublishQuery>,
    if_match: IfMatch,
    Json(PluginRequest { source }): Json<PluginRequest>,
) -> Result<Published> {
    let existing = if query.replace { Existing::Either } else { Existing::Absent };
    save(&api, &caller, &source, &compile(&api, &source).await?, existing, &if_match).await
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(PluginRequest { source }): Json<PluginRequest>,
) -> Result<Tagged<PluginView>> {
    api.load::<Plugin>(caller.team.id, &name).await?;
    let compiled = compile(&api, &source).await?;
    let kind = &compiled.manifest.kind_id;
    if !name.is(kind) {
        let detail = format!(
            "a kindId is permanent, and this file has `{kind}`, not `{name}`; publish it as a new plugin"
        );
        return Err(Problem::invalid(detail).into());
    }
    Ok(save(&api, &caller, &source, &compiled, Existing::Present, &if_match).await?.plugin)
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<PluginView>>> {
    api.list(caller.team.id, &paging, view).await
}

async fn get(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Tagged<PluginView>> {
    let Item { value: plugin, revision, .. } = api.load::<Plugin>(caller.team.id, &name).await?;
    let source = api.blob_of(caller.team.id, &plugin, &plugin.body.source_sha256).await?;
    let source = Some(String::from_utf8_lossy(&source).into());
    Ok(Tagged::new(PluginView { source, ..view(plugin) }, revision))
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let team = caller.team.id;
    let attempt = || async {
        let mut ledger = api.store.open_ledger(team).await?;
        let old = api.load_matching::<Plugin>(team, &name, &if_match).await?;
        let users = providers_of(&api, team, &old.value).await?;
        if !users.is_empty() {
            let users =
                users.iter().map(|provider| format!("`{}`", provider.name)).collect::<Vec<_>>().join(", ");
            let detail = format!("the plugin `{name}` is the kind of {users}; delete those providers first");
            return Err(ProblemCode::InUse.because(detail).into());
        }
        ledger.write().delete(old.key, Expect::Revision(old.revision));
        api.audit(ledger.write(), &caller, Some(&old.value), None)?;
        ledger.commit().await?;
        Ok(old.value.id)
    };
    let id = api.in_turn(team, attempt).await?;
    tidy(api.ports.blobs.delete_under(&BlobKey::resource(team, id)).await);
    Ok(NoContent)
}

async fn compile(api: &Api, source: &str) -> Result<Compiled> {
    Problem::check_size("the plugin", source.len(), PLUGIN_BYTES)?;
    Ok(api.ports.invoker.call(Publish { source: source.into() }).await??)
}

/// Earlier versions' files stay until the plugin is deleted, since calls under way still read them.
async fn save(
    api: &Api,
    caller: &Caller,
    source: &str,
    compiled: &Compiled,
    existing: Existing,
    if_match: &IfMatch,
) -> Result<Published> {
    let Compiled { manifest, code, warnings } = compiled;
    let (team, kind) = (caller.team.id, &manifest.kind_id);
    let attempt = || async {
        let item = api.store.find::<Plugin>(team, kind).await?;
        let old = item.as_ref().map(|item| &item.value);
        match (old, existing) {
            (Some(old), Existing::Absent) => {
                let name = &old.name;
                let detail = format!(
                    "kindId `{name}` is taken; choose another, or update the plugin `{name}` to give it a new version"
                );
                return Err(ProblemCode::AlreadyExists.because(detail).into());
            }
            (None, Existing::Present) => return Err(Problem::not_found(Plugin::NOUN, kind).into()),
            _ => {
                item.as_ref().map_or(if_match.check_absent(Plugin::NOUN), |item| if_match.check_item(item))?
            }
        }
        if let Some(same) = item.as_ref().filter(|item| item.value.body.source_sha256 == sha256_hex(source)) {
            return Ok((same.value.clone(), same.revision, false));
        }
        let name = old.map_or(kind, |old| &old.name);
        let body = Plugin {
            manifest: Manifest { kind_id: name.clone(), ..manifest.clone() },
            version: old.map_or(1, |old| old.body.version + 1),
            source_sha256: sha256_hex(source),
            code_sha256: sha256_hex(code),
        };
        let plugin = api.named(old, name.clone(), body);
        for (sha256, text) in [(&plugin.body.source_sha256, source), (&plugin.body.code_sha256, code)] {
            api.ports
                .blobs
                .put(&BlobKey::resource(team, plugin.id).join(sha256), text.to_owned().into())
                .await?;
        }
        let mut write = Write::new();
        write.put(Plugin::key(team, kind), &plugin, Expect::unchanged(item.as_ref()))?;
        api.audit(&mut write, caller, old, Some(&plugin))?;
        Ok((plugin, api.store.commit(&write).await?, old.is_none()))
    };
    let (plugin, revision, is_new) = api.retrying(attempt).await?;
    let providers = providers_of(api, team, &plugin).await?;
    let stopped = providers.iter().filter_map(|provider| why_stopped(manifest, provider));
    let warnings = Some(warnings.iter().cloned().chain(stopped).collect());
    Ok(Published { plugin: Tagged::new(PluginView { warnings, ..view(plugin) }, revision), is_new })
}

async fn providers_of(api: &Api, team: TeamId, plugin: &Named<Plugin>) -> Result<Vec<Named<Provider>>> {
    let all = api.store.all::<Named<Provider>>(Provider::partition(team).query()).await?;
    Ok(all
        .into_iter()
        .map(|item| item.value)
        .filter(|provider| provider.body.plugin == Some(plugin.id))
        .collect())
}

/// What a provider needs before it works on this version.
fn why_stopped(manifest: &Manifest, Named { name, body: provider, .. }: &Named<Provider>) -> Option<String> {
    if !manifest.keeps_secrets_of(provider) {
        return Some(format!(
            "provider `{name}` needs its secrets again, because this version has more `egress`"
        ));
    }
    let missing =
        manifest.missing(|key| provider.settings.contains_key(key) || provider.secrets.contains_key(key))?;
    Some(format!("provider `{name}` needs the setting `{}`, which this version requires", missing.key))
}
