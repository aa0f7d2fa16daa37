//! The workspace, for direct calls. The work is done in a child process, which is this program again.

use std::sync::Arc;

use oa_aws::{Error, SignedUrls, invoke};
use oa_child::Launcher;
use oa_workspace::Supervisor;

fn main() -> Result<(), Error> {
    if std::env::args().nth(1).as_deref() == Some(oa_workspace::SUBCOMMAND) {
        return Ok(oa_workspace::serve()?);
    }
    function()
}

#[tokio::main(flavor = "current_thread")]
async fn function() -> Result<(), Error> {
    oa_aws::log::init();
    let supervisor =
        Supervisor::new(Launcher::on_lambda(std::env::current_exe()?), Arc::new(SignedUrls::new()?));
    oa_aws::serve(async |event| invoke::answer(event, async |call| supervisor.answer(call).await).await).await
}
