//! What quantisation cost: the measured error, and the scores on labelled samples.

use flow::{Evaluation, Fidelity, Scores, Scoresheet, Widened};
use itertools::Itertools;
use primitives::counted;

use super::table;

/// With more classes than this, the figures for each are left to `--json`.
const SHOWN_CLASSES: usize = 32;
/// Confusion matrices that would be wider than this together go one under the other.
const PAGE_WIDTH: usize = 160;
const FEW_SAMPLES: usize = 32;

pub fn fidelity(fidelity: &Fidelity) -> String {
    let Fidelity { exact, samples, outputs, bound, widths, pruned, widened, .. } = fidelity;
    let mut lines = Vec::new();
    if !widths.is_empty() {
        let rows = widths.iter().map(|width| {
            let cut = pruned.iter().find(|cut| cut.name == width.name);
            vec![
                width.name.clone(),
                width.weights.map(|bits| bits.to_string()).unwrap_or_default(),
                width.activations.to_string(),
                cut.map(|cut| format!("keeps {} of {} channels", cut.kept, cut.channels))
                    .unwrap_or_default(),
            ]
        });
        lines.push(table(&["quantised", ">weight bits", ">input bits", ""], rows));
    }
    lines.extend(widened.map(|Widened { from_error, bits }| {
        let error = percent(from_error);
        format!(
            "widened to {bits} bits, since the default gave an RMS error of {error}; --bits decides"
        )
    }));
    lines.extend(outputs.iter().map(|output| {
        let (error, on) = (percent(output.error), counted(*samples, "calibration sample"));
        match output.holds_labels {
            true => {
                format!(
                    "measured error: {error} of the labels in {:?} differ, on {on}",
                    output.name
                )
            }
            false => format!(
                "measured error: up to {error} of the largest value of {:?}, on {on}",
                output.name
            ),
        }
    }));
    if !widths.is_empty() && *samples < FEW_SAMPLES {
        lines.push("that is few samples: on others the error may be far larger".into());
    }
    if *exact {
        lines
            .push("exact: the model is already quantised, and the design computes the same".into());
    }
    lines.extend(bound.filter(|_| widths.is_empty()).map(|bound| {
        format!(
            "error bound: {bound:.1e} in any output, from what has no exact form, such as softmax"
        )
    }));
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// With two digits that count, however small the share is.
fn percent(share: f64) -> String {
    let decimals = if share > 1e-9 { (-share.log10().floor() - 1.0).max(1.0) } else { 0.0 };
    format!("{:.*}%", decimals as usize, 100.0 * share)
}

pub fn evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { samples, output, classes, models, groups, group_by, layers, .. } = evaluation;
    let cut = evaluation.threshold.map(|threshold| format!(", as class 1 above {threshold}"));
    let mut parts = vec![
        format!("{output} scored on {}{}\n", counted(*samples, "sample"), cut.unwrap_or_default()),
        side_by_side(models),
    ];
    if classes.len() <= SHOWN_CLASSES {
        parts.extend([by_class(classes, models), confusion(classes, models)]);
    } else {
        parts.push("--json has the figures for each class\n".into());
    }
    if let Some(column) = group_by {
        let rows = groups.iter().map(|group| {
            let figures = group.models.iter().flat_map(|model| {
                figures(&model.scores).into_iter().chain([model.accuracy]).collect_vec()
            });
            [group.value.clone(), group.samples.to_string()]
                .into_iter()
                .chain(figures.map(points))
                .collect()
        });
        parts.push(by_model(column, models, &["precision", "recall", "F1", "accuracy"], rows));
    }
    let rows = layers.iter().map(|it| vec![it.name.clone(), percent(it.error), percent(it.rms)]);
    parts.push(table(&["error against the source", ">largest", ">rms"], rows));
    parts.join("\n")
}

fn points(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

fn figures(scores: &Scores) -> [f64; 3] {
    [scores.precision, scores.recall, scores.f1]
}

fn side_by_side(models: &[Scoresheet]) -> String {
    let row = |name: &str, figure: fn(&Scoresheet) -> Option<f64>| {
        let cells = models.iter().map(|model| figure(model).map(points));
        [Some(name.into())].into_iter().chain(cells).collect::<Option<Vec<_>>>()
    };
    let rows = [
        row("accuracy", |it| Some(it.accuracy)),
        row("top-k accuracy", |it| it.top_k_accuracy),
        row("precision", |it| Some(it.scores.precision)),
        row("recall", |it| Some(it.scores.recall)),
        row("F1", |it| Some(it.scores.f1)),
    ];
    let headings = models.iter().map(|model| format!(">{}", model.name)).collect_vec();
    let headings = [""].into_iter().chain(headings.iter().map(String::as_str)).collect_vec();
    table(&headings, rows.into_iter().flatten())
}

/// A table with a name and a count of samples on each row, and then these figures for each model.
fn by_model(
    first: &str,
    models: &[Scoresheet],
    figures: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let headings = models.iter().flat_map(|model| {
        let names = [model.name].into_iter().chain(std::iter::repeat(""));
        names.zip(figures).map(|(name, figure)| format!(">{name}\n{figure}"))
    });
    let headings =
        [format!("\n{first}"), ">\nsamples".into()].into_iter().chain(headings).collect_vec();
    table(&headings.iter().map(String::as_str).collect_vec(), rows)
}

fn by_class(classes: &[String], models: &[Scoresheet]) -> String {
    let rows = classes.iter().enumerate().map(|(class, name)| {
        let cells =
            models.iter().flat_map(|model| figures(&model.classes[class].scores)).map(points);
        [name.clone(), models[0].classes[class].samples.to_string()]
            .into_iter()
            .chain(cells)
            .collect()
    });
    by_model("class", models, &["precision", "recall", "F1"], rows)
}

fn confusion(classes: &[String], models: &[Scoresheet]) -> String {
    let columns = classes.iter().map(|class| format!(">{class}")).collect_vec();
    let matrices = models.iter().map(|model| {
        let rows = classes.iter().zip(model.confusion.iter().flatten()).map(|(class, counts)| {
            [class.clone()].into_iter().chain(counts.iter().map(usize::to_string)).collect()
        });
        table(
            &[model.name].into_iter().chain(columns.iter().map(String::as_str)).collect_vec(),
            rows,
        )
    });
    let matrices = matrices.collect_vec();
    let width = matrices.iter().flat_map(|it| it.lines()).map(str::len).max().unwrap_or(0) + 4;
    let body = if width * matrices.len() > PAGE_WIDTH {
        matrices.join("\n")
    } else {
        let line = |n| {
            matrices.iter().map(|it| format!("{:width$}", it.lines().nth(n).unwrap_or(""))).join("")
        };
        (0..=classes.len()).map(|n| format!("{}\n", line(n).trim_end())).collect()
    };
    format!("confusion: a row for each label, and a column for each answer\n{body}")
}
