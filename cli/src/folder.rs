//! A team as files. `oa apply` and `oa run` both read them here.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use oa_domain::limits::PLUGIN_BYTES;
use oa_domain::text::nearest;
use oa_domain::tool::sha256_hex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::error::{About, Error, Result};
use crate::kind::{Kind, KindExt, mapping_at};
use crate::output::text;
use crate::{input, secret, terminal};

mod apis;
pub mod normal;
pub mod openapi;
pub mod pasted;
pub mod skill;

pub const SETTINGS_FILE: &str = "team.yaml";
/// The kinds that have a folder of their own.
pub const KINDS: [Kind; 8] = [
    Kind::Plugin,
    Kind::Provider,
    Kind::McpServer,
    Kind::Api,
    Kind::Skill,
    Kind::Agent,
    Kind::Trigger,
    Kind::Notification,
];

#[derive(Debug, Clone)]
pub struct Resource {
    pub kind: Kind,
    /// A plugin goes by its file's name, since only running it tells its kind's.
    pub name: String,
    pub path: PathBuf,
    /// In [`normal`] form, without what comes from the environment.
    pub definition: Value,
    /// The variable for each key that was written as `{env: VARIABLE}`.
    pub variables: BTreeMap<String, String>,
    /// Its file is in a form that an export would not write back.
    pub is_kept_by_hand: bool,
    /// A skill's files, or a plugin's source, by digest.
    pub contents: BTreeMap<String, Vec<u8>>,
    /// An API's document, unless the server fetches it.
    pub document: Option<openapi::Document>,
}

impl Resource {
    fn new(kind: Kind, path: &Path, definition: Value) -> Self {
        let name = text(&definition["name"]);
        Self {
            kind,
            name,
            path: path.into(),
            definition,
            variables: BTreeMap::new(),
            is_kept_by_hand: false,
            contents: BTreeMap::new(),
            document: None,
        }
    }

    pub fn origin(&self) -> String {
        input::label(&self.path)
    }

    pub fn is(&self, kind: Kind, name: &str) -> bool {
        self.kind == kind && self.name.eq_ignore_ascii_case(name)
    }

    pub fn document_file(&self) -> Option<&openapi::File> {
        self.document.as_ref()?.file.as_ref()
    }

    pub fn source(&self) -> String {
        self.contents.values().map(|bytes| String::from_utf8_lossy(bytes)).collect()
    }
}

/// Reads a team's folder, or one agent's file, in the order in which its parts can be created.
pub fn load(path: &Path) -> Result<Vec<Resource>> {
    if !path.is_dir() {
        return document(Kind::Agent, path);
    }
    let resources = scan(path)?;
    if resources.is_empty() {
        let advice = "there is no team here: agents go in agents/NAME.yaml, and `oa init` writes an example";
        return Err(Error::invalid(advice).about(path.display()));
    }
    Ok(resources)
}

/// Like [`load`] for a folder, which may hold nothing yet.
pub fn scan(root: &Path) -> Result<Vec<Resource>> {
    let mut resources = Vec::new();
    for path in entries(root, 1)? {
        let name = lowercase(path.file_name()).replace('_', "-");
        if let Some(kind) = KINDS.into_iter().find(|kind| kind.plural() == name && path.is_dir()) {
            resources.extend(if kind == Kind::Api { apis::load(&path, root)? } else { part(kind, &path)? });
        } else if lowercase(path.file_stem()) == "team" && is_document(&path) {
            resources.extend(document(Kind::Settings, &path)?);
        } else if let Some(meant) = nearest(&name, KINDS.map(Kind::plural).into_iter().chain([SETTINGS_FILE]))
            && (strsim::damerau_levenshtein(meant, &name) <= 2 || name.starts_with(SETTINGS_FILE))
        {
            terminal::warn(format!("{} is skipped; did you mean {meant}?", path.display()));
        }
    }
    resources.sort_by_key(|resource| (resource.kind, resource.name.to_lowercase()));
    if let Some([one, other]) = resources.array_windows().find(|[one, other]| one.is(other.kind, &other.name))
    {
        let (first, second) = (one.origin(), other.origin());
        let what = format!("{} {}", one.kind.noun(), one.name);
        return Err(Error::invalid(format!("{first} and {second} both define {}; keep one", what.trim())));
    }
    Ok(resources)
}

fn part(kind: Kind, folder: &Path) -> Result<Vec<Resource>> {
    if kind == Kind::Skill {
        let (skills, files): (Vec<_>, Vec<_>) =
            entries(folder, 1)?.into_iter().partition(|path| path.is_dir());
        for file in files.iter().filter(|file| lowercase(file.file_stem()) != "readme") {
            terminal::warn(format!("{} is skipped: a skill is a folder with a SKILL.md", file.display()));
        }
        return skills.iter().map(|path| skill::load(path)).collect();
    }
    let mut resources = Vec::new();
    for path in entries(folder, if kind == Kind::Plugin { 1 } else { usize::MAX })? {
        let name = lowercase(path.file_name());
        let is_code = matches!(lowercase(path.extension()).as_str(), "ts" | "js") && !name.ends_with(".d.ts");
        match kind {
            _ if path.is_dir() || name.ends_with(".md") => {}
            Kind::Plugin if is_code => resources.push(plugin(&path)?),
            Kind::Plugin => {}
            _ if is_document(&path) => resources.extend(document(kind, &path)?),
            _ => warn_of_extension(&path),
        }
    }
    Ok(resources)
}

/// The YAML and JSON files that lie in a folder itself.
pub fn documents(folder: &Path) -> Result<Vec<PathBuf>> {
    let (documents, others): (_, Vec<_>) =
        entries(folder, 1)?.into_iter().filter(|path| !path.is_dir()).partition(|path| is_document(path));
    // What is attached may lie here too, so only a name that was meant for a document's is remarked on.
    others
        .iter()
        .filter(|path| lowercase(path.file_name()).contains(".y"))
        .for_each(|path| warn_of_extension(path));
    Ok(documents)
}

fn warn_of_extension(path: &Path) {
    terminal::warn(format!("{} is skipped: it does not end in .yaml, .yml or .json", path.display()));
}

pub fn plugin(path: &Path) -> Result<Resource> {
    let source = input::text(path, PLUGIN_BYTES)?;
    let sha256 = sha256_hex(&source);
    Ok(Resource {
        name: path.file_name().unwrap_or_default().to_string_lossy().into(),
        contents: [(sha256.clone(), source.into_bytes())].into(),
        ..Resource::new(Kind::Plugin, path, json!({"source_sha256": sha256}))
    })
}

fn document(kind: Kind, path: &Path) -> Result<Vec<Resource>> {
    // Every setting is optional, so that file may hold nothing but comments.
    let file = if kind == Kind::Settings { input::document(path)? } else { input::mapping(path)? };
    definitions(kind, file, path, &openapi::root_of(path))
}

/// What `file`, which was read from `path`, defines. It may name other files under `root`.
fn definitions(kind: Kind, file: Value, path: &Path, root: &Path) -> Result<Vec<Resource>> {
    let is_a_list = pasted::is_a_list(&file);
    let read = |mut body: Value| -> Result<Resource> {
        let mut is_kept_by_hand = secret::resolve_url(&mut body)? || is_a_list;
        let document = if kind == Kind::Api { openapi::of_definition(&body, path, root)? } else { None };
        if let Some(document) = &document {
            body["openapi"] = json!({"sha256": sha256_hex(&document.packed)});
            is_kept_by_hand |= document.file.is_none();
        }
        let variables = take_variables(kind, &mut body)?;
        let resource = Resource::new(kind, path, normal::of_file(kind, body)?);
        Ok(Resource { variables, is_kept_by_hand, document, ..resource })
    };
    kind.written(file, path)
        .and_then(|bodies| bodies.into_iter().map(read).collect())
        .about(input::label(path))
}

fn take_variables(kind: Kind, body: &mut Value) -> Result<BTreeMap<String, String>> {
    let (mut variables, mut plain) = (BTreeMap::new(), BTreeMap::new());
    for key in kind.secret_keys(body) {
        let (mapping, field) = kind.secret_place(body, &key)?;
        match secret::reference(&mapping[field]) {
            Some(variable) => _ = variables.insert(key.clone(), variable.to_owned()),
            None if mapping[field].is_null() => {}
            None if kind == Kind::Provider => continue,
            None if may_be_plain(&key) && secret::is_plain(field, &mapping[field]) => {
                plain.insert(key.clone(), mapping[field].take());
            }
            None => return Err(written_secret(&key)),
        }
        mapping.as_object_mut().map(|fields| fields.shift_remove(field));
    }
    for (key, value) in plain {
        mapping_at(body, "plain")?[key] = value;
    }
    Ok(variables)
}

fn may_be_plain(key: &str) -> bool {
    key.starts_with("env.") || key.starts_with("headers.")
}

pub fn written_secret(key: &str) -> Error {
    Error::invalid(format!(
        "`{key}` is a secret, which does not belong in a file; write {{env: VARIABLE}} there{}",
        if may_be_plain(key) { ", or if it is none, put it under `plain`" } else { "" }
    ))
}

/// What is under `folder`, by name, without what editors and operating systems leave there.
fn entries(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).follow_links(depth > 1).sort_by_file_name();
    let mut paths = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_litter(entry.file_name())) {
        match entry {
            Ok(entry) => paths.push(entry.into_path()),
            // An editor's lock file is a link to nowhere.
            Err(error) if error.path().and_then(Path::file_name).is_some_and(is_litter) => {}
            Err(error) => return Err(Error::invalid(error)),
        }
    }
    Ok(paths)
}

fn is_litter(name: &OsStr) -> bool {
    let name = lowercase(Some(name));
    name.starts_with(['.', '#'])
        || name.ends_with('~')
        || name.ends_with(":zone.identifier")
        || matches!(name.as_str(), "thumbs.db" | "desktop.ini" | "__macosx" | "__pycache__" | "node_modules")
}

fn is_document(path: &Path) -> bool {
    matches!(lowercase(path.extension()).as_str(), "yaml" | "yml" | "json")
}

fn lowercase(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().to_lowercase()
}
