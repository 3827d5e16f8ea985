//! A line of progress on standard error, drawn only if that is a terminal.

use std::io::{self, Write};
use std::time::Duration;

use flow::{Observer, Progress};
use indicatif::{ProgressBar, ProgressStyle};

/// Work that `is_long` also names each task in a file or a pipe, where somebody may be waiting.
pub fn shown_during<T>(is_long: bool, work: impl FnOnce(Observer) -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let line = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    line.enable_steady_tick(Duration::from_millis(100));
    let result = work(&|Progress { task, detail, frames }| {
        line.set_message(match frames {
            Some((done, total)) => format!("{task}: {done} of {total} frames"),
            None if detail.is_empty() => task.to_owned(),
            None => format!("{task}: {detail}"),
        });
        if is_long && line.is_hidden() && detail.is_empty() && frames.is_none() {
            let _ = writeln!(io::stderr(), "{task}...");
        }
    });
    line.finish_and_clear();
    result
}
