//! Ctrl-C.

use rowback::{Error, Result};
use tokio::runtime::Builder;
use tokio::signal::ctrl_c;
use tokio::sync::oneshot;

use crate::terminal::note;

/// Runs `job` until it ends or Ctrl-C drops it. If it does not give way, a second Ctrl-C ends the program.
pub(crate) async fn until_interrupted<T>(job: impl Future<Output = Result<T>>) -> Result<T> {
    let (interrupt, interrupted) = oneshot::channel();
    let (_running, ended) = oneshot::channel::<()>();
    // A join that finds no rows can hold every thread of the main runtime, which then hears no signal.
    let listener = Builder::new_current_thread().enable_io().build();
    let listener = listener.map_err(|error| Error::Failed(format!("cannot listen for Ctrl-C: {error}")))?;
    std::thread::spawn(move || {
        listener.block_on(async {
            tokio::select! {
                Ok(()) = listen(interrupt) => std::process::exit(1),
                _ = ended => {}
            }
        });
    });
    tokio::select! {
        biased;
        Ok(()) = interrupted => Err(Error::Failed("interrupted".into())),
        outcome = job => outcome,
    }
}

/// Passes the first Ctrl-C on, and returns at the second.
async fn listen(interrupt: oneshot::Sender<()>) -> std::io::Result<()> {
    ctrl_c().await?;
    note("\nStopping. Ctrl-C again quits.");
    let _ = interrupt.send(());
    ctrl_c().await
}
