//! Progress bars, drawn on standard error when it is a terminal.

use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rowback::{Progress, Rowback, Unit};

/// Shows the progress of a handle's jobs until it is dropped.
pub(crate) struct Watch(ProgressBar);

impl Watch {
    pub(crate) fn new(rowback: Rowback) -> (Rowback, Self) {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        (rowback.with_progress(Arc::new(Bar(bar.clone()))), Self(bar))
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
