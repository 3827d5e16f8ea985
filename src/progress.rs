//! A line of progress on standard error, drawn only if that is a terminal.

use std::time::Duration;

use flow::{Observer, Progress};
use indicatif::{ProgressBar, ProgressStyle};

pub fn shown_during<T>(work: impl FnOnce(Observer) -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let line = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    line.enable_steady_tick(Duration::from_millis(100));
    let result = work(&|Progress { task, frames }| {
        line.set_message(match frames {
            Some((done, total)) => format!("{task}: {done} of {total} frames"),
            None => task.to_owned(),
        });
    });
    line.finish_and_clear();
    result
}
