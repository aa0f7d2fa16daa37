//! Checks `globalThis.manifest` and the handlers beside it.
//!
//! What we don't know is a warning and not a refusal, since the file may also serve another host.

use std::collections::{BTreeMap, BTreeSet};

use oa_domain::limits::DEFINITION_BYTES;
use oa_domain::model::MediaKind;
use oa_domain::provider::ModelType;
use oa_domain::text::{clip, nearest};
use oa_domain::{Name, Problem, ProblemCode};
use oa_plugin::kinds;
use oa_plugin::manifest::{Egress, Manifest, Setting, SettingType};
use oa_plugin::{read as read_json, split_host};
use oa_ports::sandbox::PluginHandler;
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::Declared;

const WARNINGS: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    model_provider: Option<WrittenProvider>,
    egress: Option<Vec<Value>>,
    settings: Option<Vec<Setting>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenProvider {
    kind_id: Name,
    display_name: String,
    media_support: Option<Vec<MediaKind>>,
}

/// The manifest, and warnings for its author.
pub fn read(declared: &Declared) -> Result<(Manifest, Vec<String>), Problem> {
    let written = &declared.manifest;
    if !written.is_object() {
        return Err(Problem::invalid(
            "the file must set `globalThis.manifest = {modelProvider: {kindId, displayName}}`",
        ));
    }
    Problem::check_size("the manifest", written.to_string().len(), DEFINITION_BYTES)?;
    let Written { model_provider, egress, settings } =
        read_json(&plain(written)).map_err(|cause| Problem::invalid(format!("manifest: {cause}")))?;
    let provider =
        model_provider.ok_or_else(|| invalid("modelProvider", "is required: write {kindId, displayName}"))?;
    if kinds::find(&provider.kind_id).is_some() {
        let detail = format!("kindId `{}` is taken by a built-in kind; choose another", provider.kind_id);
        return Err(ProblemCode::AlreadyExists.because(detail));
    }
    let display_name = provider.display_name.trim();
    if !(1..=100).contains(&display_name.chars().count()) || display_name.contains(char::is_control) {
        return Err(invalid("modelProvider.displayName", "must be one line of 1 to 100 characters"));
    }
    let settings = settings.unwrap_or_default();
    check_settings(&settings)?;
    let egress =
        egress.iter().flatten().enumerate().map(|(index, entry)| read_egress(index, entry, &settings));

    let mut warnings = unknown_fields(written);
    let manifest = Manifest {
        kind_id: provider.kind_id,
        display_name: display_name.into(),
        media: provider.media_support.unwrap_or_default(),
        model_types: model_types(&declared.members, &mut warnings)?,
        egress: egress.collect::<Result<_, _>>()?,
        settings,
    };
    warnings.truncate(WARNINGS);
    Ok((manifest, warnings))
}

/// Rewrites the other ways in which authors say the same thing.
fn plain(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    // `{image: true, audio: false}` is `["image"]`.
    if let Some(media) = manifest.pointer_mut("/modelProvider/mediaSupport")
        && let Some(flags) = media.as_object().filter(|flags| flags.values().all(Value::is_boolean))
    {
        *media = flags.iter().filter(|(_, is_on)| **is_on == true).map(|(kind, _)| kind.as_str()).collect();
    }
    let settings = manifest.get_mut("settings").and_then(Value::as_array_mut);
    for setting in settings.into_iter().flatten().filter_map(Value::as_object_mut) {
        // A blank default must not stand in for a value that is required.
        let is_required = setting.get("required").is_some_and(|required| *required == true);
        setting
            .retain(|field, value| !(value.is_null() || is_required && field == "default" && *value == ""));
    }
    manifest
}

fn invalid(field: &str, fault: &str) -> Problem {
    Problem::invalid(format!("manifest: `{field}` {fault}"))
}

fn check_settings(settings: &[Setting]) -> Result<(), Problem> {
    let mut keys = BTreeSet::new();
    for (index, setting) in settings.iter().enumerate() {
        let refuse = |field: &str, fault: &str| Err(invalid(&format!("settings[{index}].{field}"), fault));
        let key = &setting.key;
        // `=` is what parts a key from its value on the command line.
        if !(1..=64).contains(&key.len()) || !key.bytes().all(|b| b.is_ascii_graphic() && b != b'=') {
            return refuse("key", "must be 1 to 64 ASCII characters, without spaces or `=`");
        }
        if !keys.insert(key) {
            return refuse("key", &format!("repeats `{key}`"));
        }
        if setting.kind == SettingType::Enum && setting.options.is_empty() {
            return refuse("options", "must list the values of an enum");
        }
        // A blank default is how authors say that a secret has none.
        let default = setting.default.clone().filter(|default| !(setting.is_secret() && default == ""));
        if let Some(Err(problem)) = default.map(|default| setting.check(default)) {
            return refuse("default", &format!("does not fit: {problem}"));
        }
    }
    Ok(())
}

fn read_egress(index: usize, entry: &Value, settings: &[Setting]) -> Result<Egress, Problem> {
    let fault = match Egress::deserialize(entry) {
        Ok(Egress::Host(host)) if split_host(&host).is_some() => return Ok(Egress::Host(host)),
        Ok(Egress::Setting { setting: key }) => match settings.iter().find(|setting| setting.key == key) {
            Some(Setting { kind: SettingType::String | SettingType::Enum, .. }) => {
                return Ok(Egress::Setting { setting: key });
            }
            Some(_) => format!("names `{key}`, which must be a string or enum setting that holds a URL"),
            None => format!("names `{}`, which is not in `settings`", clip(&key, 80)),
        },
        _ => "must be a host such as api.example.com or api.example.com:8443, or {setting: KEY}; \
              it takes no scheme, path or wildcard"
            .into(),
    };
    Err(invalid(&format!("egress[{index}]"), &fault))
}

fn model_types(members: &[(String, bool)], warnings: &mut Vec<String>) -> Result<Vec<ModelType>, Problem> {
    let known: BTreeMap<_, _> = PluginHandler::ALL.map(|handler| (handler.to_string(), handler)).into();
    let mut handlers = Vec::new();
    for (name, is_function) in members {
        match (known.get(name), is_function) {
            (Some(handler), true) => handlers.push(*handler),
            (Some(_), false) => {
                return Err(Problem::invalid(format!("modelProvider.{name} must be a function")));
            }
            (None, true) => {
                warnings.push(unknown("handler", "modelProvider", name, known.keys().map(|k| &**k)))
            }
            (None, false) => {}
        }
    }
    let mut types = Vec::new();
    for kind in [
        ModelType::Chat,
        ModelType::Decision,
        ModelType::Embedding,
        ModelType::Transcription,
        ModelType::Speech,
    ] {
        let needed = PluginHandler::ALL.into_iter().filter(|handler| handler.serves() == kind);
        let (set, missing): (Vec<_>, Vec<_>) = needed.partition(|handler| handlers.contains(handler));
        match (set.first(), missing.first()) {
            (None, _) => {}
            (Some(_), None) => types.push(kind),
            (Some(set), Some(missing)) => {
                return Err(Problem::invalid(format!(
                    "modelProvider has `{set}` but not `{missing}`: set all of noul, choose and score, or none"
                )));
            }
        }
    }
    if types.is_empty() {
        warnings.insert(0, "modelProvider has no handler, so this kind serves no model".into());
    }
    Ok(types)
}

fn unknown_fields(manifest: &Value) -> Vec<String> {
    let in_object = |place: &str, object: &Value, known: &[&str]| -> Vec<String> {
        let fields = object.as_object().into_iter().flat_map(|object| object.keys());
        let strange = fields.filter(|field| !known.contains(&field.as_str())).take(WARNINGS);
        strange.map(|field| unknown("field", place, field, known.iter().copied())).collect()
    };
    let mut warnings = in_object("manifest", manifest, &["modelProvider", "egress", "settings"]);
    let provider = &manifest["modelProvider"];
    warnings.extend(in_object(
        "manifest.modelProvider",
        provider,
        &["kindId", "displayName", "mediaSupport"],
    ));
    for (index, setting) in manifest["settings"].as_array().into_iter().flatten().enumerate() {
        let known = ["key", "title", "type", "options", "default", "required"];
        warnings.extend(in_object(&format!("manifest.settings[{index}]"), setting, &known));
    }
    warnings
}

fn unknown<'a>(what: &str, place: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = nearest(name, known).unwrap_or_default();
    format!(
        "{place}.{} is not a {what} that oa knows, and is ignored; the nearest is `{nearest}`",
        clip(name, 80)
    )
}
