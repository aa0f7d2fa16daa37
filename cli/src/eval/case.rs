//! A case, as a file in a team's `evals` folder has it.

use std::path::{Path, PathBuf};

use oa_domain::Name;
use oa_domain::files::name_in;
use oa_domain::limits::ATTACHMENT_BYTES;
use oa_domain::replay::GivenResult;
use oa_domain::run::{ClientTool, EarlierMessage};
use oa_domain::user::UserId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::expect::Expect;
use crate::error::{About, Error, Result};
use crate::input;

pub const FOLDER: &str = "evals";
const MOST_REPEATS: u32 = 100;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub agent: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<EarlierMessage>,
    pub input: String,
    /// From the case's own folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub client_tools: Vec<ClientTool>,
    /// Such as a front door's client gives. The server checks them.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub options: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<GivenResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    pub expect: Expect,
}

/// An attachment's name and bytes.
pub type File = (Option<String>, Vec<u8>);

impl Case {
    /// `root` is the team's folder.
    pub fn load(path: &Path, root: &Path) -> Result<(Self, Vec<File>)> {
        let read = || {
            let case: Self = oa_document::typed(input::mapping(path)?)?;
            if !(1..=MOST_REPEATS).contains(&case.repeats()) {
                return Err(Error::invalid(format!("repeat: must be from 1 to {MOST_REPEATS}")));
            }
            case.expect.check()?;
            let files = case
                .attachments
                .iter()
                .map(|file| attachment(&path.with_file_name("").join(file), root))
                .collect::<Result<_>>()?;
            Ok((case, files))
        };
        read().map_err(|error| {
            if matches!(error, Error::About { .. }) { error } else { error.about(input::label(path)) }
        })
    }

    pub fn repeats(&self) -> u32 {
        self.repeat.unwrap_or(1)
    }
}

/// A case that someone else wrote must not be able to send this machine's files to a model.
fn attachment(path: &Path, root: &Path) -> Result<File> {
    let real = |path: &Path| path.canonicalize().map_err(Error::io(path));
    if !real(path)?.starts_with(real(root)?) {
        return Err(Error::invalid("an attachment must be inside the team's folder")).about(path.display());
    }
    Ok((
        path.file_name().and_then(|name| name_in(&name.to_string_lossy())),
        input::bytes(path, ATTACHMENT_BYTES)?,
    ))
}
