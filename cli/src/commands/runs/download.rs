//! Saving the files that a run has made.

use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use oa_domain::files::is_a_path;
use oa_domain::text::remedy;
use tempfile::{Builder, TempPath};

use crate::client::Api;
use crate::error::{About, Error, Result};
use crate::output::{elements, text};
use crate::terminal;

pub struct Download {
    /// All of them, when it is empty.
    pub paths: Vec<String>,
    pub dir: PathBuf,
    pub force: bool,
}

impl Download {
    /// Gives where they are. None is put in place until all have come, and none is in another's way.
    pub async fn save(&self, run: &Api) -> Result<Vec<String>> {
        let listed =
            Vec::from_iter(elements(&run.get().await?["files"]).iter().map(|file| text(&file["path"])));
        if let Some(unknown) = self.paths.iter().find(|path| !listed.contains(path)) {
            let remedy = remedy(unknown, listed.iter().map(String::as_str));
            return Err(Error::invalid(format!("the run has no file `{unknown}`; {remedy}")));
        }
        let mut staged = Vec::new();
        for path in listed.iter().filter(|path| self.paths.is_empty() || self.paths.contains(path)) {
            // Some program may obey a hidden file.
            if self.paths.is_empty() && path.split('/').any(|part| part.starts_with('.')) {
                terminal::warn(format!("{path} is not saved: a hidden file is saved only when it is named"));
                continue;
            }
            let file = self.place(path).about(path)?;
            let bytes = path
                .split('/')
                .fold(run.at("files"), |route, part| route.at(part))
                .download()
                .await
                .about(path)?;
            if !self.force && file.exists() && fs::read(&file).map_err(Error::io(&file))? != bytes {
                return Err(Error::invalid(
                    "it is there already, and differs; choose another folder, or give `oa runs download` --force",
                )
                .about(file.display()));
            }
            staged.push((self.stage(&bytes).map_err(Error::io(&self.dir))?, file));
        }
        let mut saved = Vec::new();
        for (partial, file) in staged {
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| Ok(partial.persist(&file)?))
                .map_err(Error::io(&file))?;
            saved.push(file.display().to_string());
        }
        Ok(saved)
    }

    /// A model chose the path. It must not lead out of the folder.
    fn place(&self, path: &str) -> Result<PathBuf> {
        if !is_a_path(path) || !Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Error::invalid("this is not a path inside a folder"));
        }
        let file = self.dir.join(path);
        match file.ancestors().take_while(|it| *it != self.dir).find(|it| it.is_symlink()) {
            Some(link) => Err(Error::invalid(format!("{} is a link; choose another folder", link.display()))),
            None => Ok(file),
        }
    }

    fn stage(&self, bytes: &[u8]) -> std::io::Result<TempPath> {
        fs::create_dir_all(&self.dir)?;
        let mut file = Builder::new().prefix(".oa-").make_in(&self.dir, |path| fs::File::create_new(path))?;
        file.write_all(bytes).map(|()| file.into_temp_path())
    }
}
