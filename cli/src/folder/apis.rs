//! A team's `apis` folder, where definitions lie beside the documents that they name.

use std::path::{Path, PathBuf};

use super::{Resource, definitions, entries, is_document, lowercase, openapi, warn_of_extension};
use crate::error::Result;
use crate::kind::Kind;
use crate::{input, terminal};

pub fn load(folder: &Path, root: &Path) -> Result<Vec<Resource>> {
    let mut paths = entries(folder, usize::MAX)?;
    paths.retain(|path| !path.is_dir() && lowercase(path.extension()) != "md");
    // Small files first, so that a large document is known for one before its turn, and is never parsed here.
    paths.sort_by_cached_key(|path| path.metadata().map_or(0, |about| about.len()));
    let (mut apis, mut others) = (Vec::new(), Vec::<(PathBuf, _)>::new());
    for path in paths {
        if is_named(&apis, &path) {
            continue;
        }
        match is_document(&path).then(|| input::mapping(&path)) {
            Some(Ok(file)) if !openapi::is_document(&file) => {
                apis.extend(definitions(Kind::Api, file, &path, root)?);
            }
            other => others.push((path, other)),
        }
    }
    for (path, read) in others.into_iter().filter(|(path, _)| !is_named(&apis, path)) {
        match read.transpose()? {
            Some(_) => terminal::warn(format!(
                "{} is skipped: it is an OpenAPI document, and no API names it in `openapi`",
                path.display()
            )),
            None => warn_of_extension(&path),
        }
    }
    Ok(apis)
}

fn is_named(apis: &[Resource], path: &Path) -> bool {
    let mut named = apis.iter().filter_map(Resource::document_file);
    path.canonicalize().is_ok_and(|real| named.any(|file| file.real_path == real))
}
