//! An Agent Skills folder.

use std::collections::BTreeMap;
use std::path::Path;

use oa_document::skill::read_front_matter;
use oa_domain::limits::{FILE_BYTES, MIB, SKILL_BYTES, SKILL_FILES};
use oa_domain::skill::{ENTRY_FILE, check_path};
use oa_domain::tool::sha256_hex;
use serde_json::json;

use super::{Resource, entries, lowercase};
use crate::error::{About, Error, Result};
use crate::input;
use crate::kind::Kind;

/// Takes the folder, or its `SKILL.md`.
pub fn load(path: &Path) -> Result<Resource> {
    let folder = match path.parent().filter(|_| is_entry(&lowercase(path.file_name()))) {
        Some(parent) if parent == Path::new("") => Path::new("."),
        parent => parent.unwrap_or(path),
    };
    let real_folder = folder.canonicalize().map_err(Error::io(folder))?;
    let refuse = |reason: String| Err(Error::Invalid(reason).about(folder.display()));
    if !entries(folder, 1)?.iter().any(|path| is_entry(&lowercase(path.file_name()))) {
        return refuse(format!("a skill is a folder with a {ENTRY_FILE} in it, and this is not one"));
    }
    let paths: Vec<_> = entries(folder, usize::MAX)?.into_iter().filter(|path| path.is_file()).collect();
    if paths.len() > SKILL_FILES {
        return refuse(format!("it has {} files; the limit for a skill is {SKILL_FILES}", paths.len()));
    }
    let (mut files, mut contents, mut total, mut name) = (BTreeMap::new(), BTreeMap::new(), 0, None);
    for path in &paths {
        // A skill that someone else wrote must not be able to upload this machine's files.
        if !path.canonicalize().map_err(Error::io(path))?.starts_with(&real_folder) {
            return refuse(format!("{} links to a file outside the skill; copy it in", path.display()));
        }
        let parts = path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        let mut inner = parts.collect::<Vec<_>>().join("/");
        check_path(&inner).about(folder.display())?;
        let mut bytes = input::bytes(path, FILE_BYTES)?;
        if is_entry(&inner) {
            let text = input::decode(&bytes).about(path.display())?;
            name = read_front_matter(text.as_bytes()).about(path.display())?.name;
            (inner, bytes) = (ENTRY_FILE.into(), text.into_bytes());
        }
        total += bytes.len();
        if total > SKILL_BYTES {
            return refuse(format!("it is larger than the limit for a skill, {} MiB", SKILL_BYTES / MIB));
        }
        let sha256 = sha256_hex(&bytes);
        files.insert(inner, sha256.clone());
        contents.insert(sha256, bytes);
    }
    let of_folder = || real_folder.file_name().unwrap_or_default().to_string_lossy().parse();
    let name = name.map_or_else(of_folder, Ok).map_err(|bad| {
        Error::invalid(format!("{ENTRY_FILE} has no `name` to use, and the folder's {bad}"))
            .about(folder.display())
    })?;
    Ok(Resource { contents, ..Resource::new(Kind::Skill, folder, json!({"name": name, "files": files})) })
}

fn is_entry(name: &str) -> bool {
    name.eq_ignore_ascii_case(ENTRY_FILE)
}
