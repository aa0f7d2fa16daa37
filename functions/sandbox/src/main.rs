//! The sandbox, for direct calls. Code runs in a child process, which is this program again.

use oa_aws::{Error, invoke};
use oa_sandbox::Pool;

fn main() -> Result<(), Error> {
    if std::env::args().nth(1).as_deref() == Some(oa_sandbox::SUBCOMMAND) {
        return Ok(oa_sandbox::serve()?);
    }
    function()
}

#[tokio::main(flavor = "current_thread")]
async fn function() -> Result<(), Error> {
    oa_aws::log::init();
    let mut pool =
        Pool::new(oa_child::Launcher::on_lambda(std::env::current_exe()?), oa_aws::allowed_ranges()?);
    if let Some(pem) = oa_aws::ca_bundle()? {
        pool = pool.with_ca_bundle(pem);
    }
    oa_aws::serve(async |event| invoke::answer(event, async |call| pool.answer(call).await).await).await
}
