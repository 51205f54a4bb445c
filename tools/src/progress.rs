//! Progress bars, drawn on standard error when it is a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rowback::{Progress, Rowback, Unit};

/// Shows the progress of a handle's jobs until it is dropped.
pub(crate) struct Watch(ProgressBar);

impl Watch {
    pub(crate) fn new(rowback: Rowback) -> (Rowback, Self) {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        bar.finish_and_clear();
        (rowback.with_progress(Arc::new(Bar(bar.clone()))), Self(bar))
    }

    /// For one of several jobs, whose bar goes when the result is dropped.
    pub(crate) fn one_job(&self) -> Self {
        Self(self.0.clone())
    }

    /// Keeps the bar below what `print` writes.
    pub(crate) fn above(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }
}

/// Standard output. On a terminal, the first of it takes the bar's place.
impl Write for Watch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.0.is_finished() && io::stdout().is_terminal() {
            self.0.finish_and_clear();
        }
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn begin(&self, job: &str, total: u64, unit: Unit) {
        let template = match unit {
            Unit::Bytes if total == 0 => "{msg} {bytes}, {bytes_per_sec}",
            Unit::Bytes => "{msg} {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
            Unit::Rows => "{msg} {wide_bar} {human_pos} of about {human_len} rows, {eta} left",
        };
        self.0.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.0.reset();
        self.0.set_length(total);
        self.0.set_message(job.to_owned());
    }

    fn advance(&self, amount: u64) {
        self.0.inc(amount);
    }
}
