//! `oa plugins init` and `oa plugins test`, which are for a plugin's author and need no server.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use oa_domain::Name;
use oa_plugin::kinds;

use crate::error::{Error, Result};
use crate::terminal;

mod trial;

pub use trial::ask;

pub use trial::Test;

const STARTER: &str = include_str!("plugin_tools/starter.ts");
const STARTER_KIND: &str = "my-vendor";
const TYPES: &str = include_str!("plugin_tools/oa-plugin.d.ts");
const TSCONFIG: &str = include_str!("plugin_tools/starter.tsconfig.json");

#[derive(clap::Args)]
pub struct Init {
    /// The provider kind that the plugin adds; the file is KIND.ts
    #[arg(default_value = STARTER_KIND)]
    kind: Name,
    /// The folder to write in
    #[arg(long, default_value = ".")]
    dir: PathBuf,
}

impl Init {
    pub fn run(self) -> Result {
        let Self { kind, dir } = self;
        if kinds::find(&kind).is_some() {
            return Err(Error::Invalid(format!("`{kind}` is a built-in kind; choose another name")));
        }
        fs::create_dir_all(&dir).map_err(Error::io(&dir))?;
        let plugin = dir.join(format!("{kind}.ts"));
        let source = STARTER.replace(STARTER_KIND, kind.as_str());
        fs::File::create_new(&plugin)
            .and_then(|mut file| file.write_all(source.as_bytes()))
            .map_err(Error::io(&plugin))?;

        // The types are ours to bring up to date; the compiler's settings may be the author's own.
        let (types, tsconfig) = (dir.join("oa-plugin.d.ts"), dir.join("tsconfig.json"));
        fs::write(&types, TYPES).map_err(Error::io(&types))?;
        if !tsconfig.exists() {
            fs::write(&tsconfig, TSCONFIG).map_err(Error::io(&tsconfig))?;
        }
        let plugin = plugin.display();
        terminal::print(format!("wrote {plugin}, with its types beside it. Try it: oa plugins test {plugin}"))
    }
}
