//! Lists the console's files for `include_str!`, so that adding one needs no change in Rust.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SERVED: [(&str, &str); 3] = [
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=web");
    let (mut rows, mut digest) = (String::new(), DefaultHasher::new());
    for path in files_under("web")? {
        let Some((_, content_type)) = SERVED.iter().find(|(ending, _)| path.ends_with(ending)) else {
            continue;
        };
        (&path, fs::read(&path)?).hash(&mut digest);
        let name = path.trim_start_matches("web/");
        let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        rows += &format!("File {{ path: {name:?}, content_type: {content_type:?}, text: {text} }},\n");
    }
    println!("cargo::rustc-env=OA_CONSOLE_DIGEST={:016x}", digest.finish());
    let out: PathBuf = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?.into();
    fs::write(out.join("console_files.rs"), format!("&[{rows}]"))
}

/// In order, and with the forward slashes of a URL.
fn files_under(folder: &str) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = format!("{folder}/{}", entry?.file_name().to_string_lossy());
        if Path::new(&path).is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}
