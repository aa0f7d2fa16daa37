//! The data folder, which holds all that a host keeps.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oa_embedded::dynamo::Database;
use oa_embedded::{FolderBlobs, LocalKeys};
use secrecy::SecretString;

use crate::StartError;

const LOCK: &str = "lock";
const DATABASE: &str = "store.db";
const BLOBS: &str = "blobs";
const KEY: &str = "key";
const TOKEN: &str = "operator-token";

pub(crate) struct DataFolder {
    root: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
    pub keys: Arc<LocalKeys>,
    pub database: Database,
    pub blobs: Arc<FolderBlobs>,
}

impl DataFolder {
    /// Changes nothing in a folder that another process has open.
    pub fn open(root: &Path) -> Result<Self, StartError> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(root).map_err(at(root))?;
        let root = std::path::absolute(root).map_err(at(root))?;

        let lock = lock(&root)?;
        let keys = LocalKeys::new(key(&root)?).into();
        let path = root.join(DATABASE);
        let database = Database::open(&path).map_err(|cause| StartError::Database { path, cause })?;
        let blobs = FolderBlobs::open(&root.join(BLOBS)).map_err(at(&root.join(BLOBS)))?.into();
        Ok(Self { root, _lock: lock, keys, database, blobs })
    }

    /// The operator's token and its file, which is made if there is none.
    pub fn token(&self) -> Result<(SecretString, PathBuf), StartError> {
        let path = self.root.join(TOKEN);
        let token = read_or_make(&self.root, TOKEN)?;
        Ok((checked_token(&token, &path.display().to_string())?, path))
    }
}

/// A token that could not be sent in a header would lock the operator out without a word.
pub(crate) fn checked_token(token: &str, source: &str) -> Result<SecretString, StartError> {
    let token = token.trim();
    let usable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    if usable { Ok(token.into()) } else { Err(StartError::Token(source.into())) }
}

fn lock(root: &Path) -> Result<File, StartError> {
    let path = root.join(LOCK);
    let file = File::options().create(true).append(true).open(&path).map_err(at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StartError::InUse(root.into())),
        Err(TryLockError::Error(cause)) => Err(StartError::File { path, cause }),
    }
}

/// The key is made before the database, so a database without one has lost it.
fn key(root: &Path) -> Result<[u8; 32], StartError> {
    let (path, mut key) = (root.join(KEY), [0; 32]);
    if root.join(DATABASE).exists() && !path.exists() {
        return Err(StartError::Key(path));
    }
    hex::decode_to_slice(read_or_make(root, KEY)?.trim(), &mut key).map_err(|_| StartError::Key(path))?;
    Ok(key)
}

/// A new file holds 256 random bits in hexadecimal.
fn read_or_make(root: &Path, name: &str) -> Result<String, StartError> {
    let path = root.join(name);
    if !path.exists() {
        let line = hex::encode(rand::random::<[u8; 32]>()) + "\n";
        oa_embedded::write_whole(&path, root, line.as_bytes()).map_err(at(&path))?;
    }
    fs::read_to_string(&path).map_err(at(&path))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StartError {
    move |cause| StartError::File { path: path.into(), cause }
}
