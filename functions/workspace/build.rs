//! With the `python` feature, fetches the packages in requirements.txt and lists their files for embedding.

use std::error::Error;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=requirements.txt");
    if env::var_os("CARGO_FEATURE_PYTHON").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (packages, mut list) = (out.join("packages"), String::new());
    install(&packages)?;
    for file in walkdir::WalkDir::new(&packages).sort_by_file_name() {
        let file = file?.into_path();
        let name = file.strip_prefix(&packages)?.to_string_lossy().replace('\\', "/");
        let is_needed = name.ends_with(".py") || name.starts_with("tzdata/");
        if (is_needed || name.ends_with("/METADATA") || name.contains("/LICEN")) && file.is_file() {
            writeln!(list, "({name:?}, include_bytes!({file:?})),")?;
        }
    }
    Ok(fs::write(out.join("packages.rs"), format!("&[{list}]"))?)
}

fn install(packages: &Path) -> Result<(), Box<dyn Error>> {
    if packages.exists() {
        fs::remove_dir_all(packages)?;
    }
    // The same wheels on every machine, so that one hash each will do.
    let options = "-m pip install --quiet --disable-pip-version-check --no-compile --no-deps --require-hashes \
                   --only-binary :all: --platform manylinux2014_x86_64 --python-version 3.12 -r requirements.txt --target";
    match Command::new("python3").args(options.split_whitespace()).arg(packages).status() {
        Ok(status) if status.success() => Ok(()),
        _ => Err(
            "the `python` feature needs python3 with pip, and access to its index, to fetch requirements.txt"
                .into(),
        ),
    }
}
