//! Which output classifies, and what its values and the labels say of each sample's class.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use network::samples::{Column, Samples};
use network::source::NodeId;
use network::{Network, quantise};

use super::EvalOptions;
use crate::{Result, refuse};

pub struct Task {
    /// Among the model's outputs.
    pub output: usize,
    kind: Kind,
    /// For a lone score.
    pub threshold: Option<f64>,
    pub classes: Vec<String>,
    /// Each sample's class.
    pub truths: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One for each of so many classes.
    Scores(usize),
    /// One score, for class 1.
    Binary,
    /// The best few of so many classes.
    Places(usize),
}

impl Kind {
    fn of(network: &Network, output: NodeId) -> Option<Self> {
        let sizes = network[output].shape.iter().filter(|&&size| size > 1).at_most_one().ok()?;
        match (quantise::places(network, output), sizes.copied().unwrap_or(1)) {
            (Some([count, classes]), size) => (count == size).then_some(Self::Places(classes)),
            (None, 1) => Some(Self::Binary),
            (None, size) => Some(Self::Scores(size)),
        }
    }

    fn classes(self) -> usize {
        match self {
            Self::Scores(classes) | Self::Places(classes) => classes,
            Self::Binary => 2,
        }
    }
}

impl Task {
    /// `results` are the source's.
    pub fn new(
        network: &Network,
        results: &Samples,
        labels: &Column,
        options: &EvalOptions,
    ) -> Result<Self> {
        let (truths, names) = truths(labels, &options.classes)?;
        let one_hot = match labels {
            Column::Numbers(rows) => Some(rows.ncols()).filter(|&width| width > 1),
            Column::Text(_) => None,
        };
        let stated = Some(names.len()).filter(|&count| count > 0).or(one_hot);
        let highest = truths.iter().copied().max().unwrap_or(0);
        let (output, kind) = choose(network, options, stated.unwrap_or(highest.max(1) + 1))?;
        let (name, classes) = (&network[network.outputs()[output]].name, kind.classes());
        if let Some(count) = stated.filter(|&count| count != classes) {
            return refuse(
                format!("the labels have {count} classes, and {name:?} tells {classes} apart"),
                "if the labels are text, name every class in the order of the scores, with --classes",
            );
        }
        if let Some(sample) = truths.iter().position(|&truth| truth >= classes) {
            return refuse(
                format!(
                    "sample {sample} has the label {}, and {name:?} tells {classes} classes apart",
                    truths[sample]
                ),
                "number the classes from 0, or list the labels in the order of the scores, with --classes",
            );
        }
        if options.threshold.is_some_and(|value| kind != Kind::Binary || !value.is_finite()) {
            return refuse(
                "--threshold needs a finite number, and an output of one score",
                "leave it out",
            );
        }
        let classes =
            if names.is_empty() { (0..classes).map(|n| n.to_string()).collect() } else { names };
        let threshold = match (kind, options.threshold) {
            (Kind::Binary, None) => Some(natural_threshold(&results[output], name)?),
            (_, given) => given,
        };
        Ok(Self { output, kind, threshold, classes, truths })
    }

    /// For each sample, the best first.
    pub fn answers(&self, outputs: &Samples) -> Vec<Vec<usize>> {
        let answer = |row: ArrayView1<f64>| match self.kind {
            Kind::Scores(_) => vec![crate::values::argmax(row)],
            Kind::Binary => vec![usize::from(Some(row[0]) > self.threshold)],
            Kind::Places(_) => row.iter().map(|place| place.round() as usize).collect(),
        };
        outputs[self.output].rows().into_iter().map(answer).collect()
    }
}

/// That of a probability or of a logit, if the scores show which they are.
fn natural_threshold(scores: &Array2<f64>, name: &str) -> Result<f64> {
    let (least, greatest) = scores.iter().copied().minmax().into_option().unwrap_or_default();
    match (least, greatest) {
        (0.0.., ..=1.0) => Ok(0.5),
        (..-0.5, 0.0..) => Ok(0.0),
        _ => refuse(
            format!(
                "{name:?} runs from {least:.3} to {greatest:.3}, so it is not clear which scores mean class 1"
            ),
            "pass --threshold with the score above which they do, such as 0 for a logit",
        ),
    }
}

fn choose(network: &Network, options: &EvalOptions, classes: usize) -> Result<(usize, Kind)> {
    let outputs = network.outputs();
    let names = || outputs.iter().map(|&id| &network[id].name);
    let suits = |&id: &NodeId| Kind::of(network, id).is_some_and(|kind| kind.classes() == classes);
    let chosen = match &options.score {
        Some(wanted) => names().position(|name| name == wanted),
        None if outputs.len() == 1 => Some(0),
        None => outputs.iter().positions(suits).exactly_one().ok(),
    };
    let Some(output) = chosen else {
        let cause = match &options.score {
            Some(wanted) => format!("the model has no output {wanted:?}"),
            None => "it is not clear which output the labels are for".into(),
        };
        return refuse(cause, format!("pass --score with one of {}", names().join(", ")));
    };
    let node = &network[outputs[output]];
    match Kind::of(network, outputs[output]) {
        Some(kind) => Ok((output, kind)),
        None => refuse(
            format!(
                "{:?} has the shape {:?}, which is no one list of scores",
                node.name,
                node.sample_shape()
            ),
            "`eval` scores classifiers; `emit --calibrate` measures the error of any model",
        ),
    }
}

/// Each sample's class, and the classes' names if they have any.
fn truths(labels: &Column, given: &[String]) -> Result<(Vec<usize>, Vec<String>)> {
    if !given.iter().all_unique() {
        return refuse(
            "--classes names a class twice",
            "name each once, in the order of the scores",
        );
    }
    let by_name = |cells: &[String], names: Vec<String>| {
        let class = |cell: &String| match names.iter().position(|name| name == cell) {
            Some(class) => Ok(class),
            None => {
                refuse(format!("the label {cell:?} is not among --classes"), "name every class")
            }
        };
        Ok((cells.iter().map(class).collect::<Result<_>>()?, names))
    };
    let rows = match labels {
        Column::Text(cells) if given.is_empty() => {
            let numbers: Option<Vec<u32>> = cells.iter().map(|cell| cell.parse().ok()).collect();
            return match numbers {
                Some(numbers) => Ok((numbers.into_iter().map(|n| n as usize).collect(), vec![])),
                None => by_name(cells, cells.iter().unique().sorted().cloned().collect()),
            };
        }
        Column::Text(cells) => return by_name(cells, given.to_vec()),
        Column::Numbers(rows) => rows,
    };
    if rows.ncols() == 1
        && !given.is_empty()
        && given.iter().all(|name| name.parse::<f64>().is_ok())
    {
        return by_name(&rows.iter().map(f64::to_string).collect_vec(), given.to_vec());
    }
    let class = |(sample, row): (usize, ArrayView1<f64>)| {
        let best = crate::values::argmax(row);
        match row.len() {
            1 if row[0] >= 0.0 && row[0].fract() == 0.0 => Ok(row[0].min(u32::MAX.into()) as usize),
            1 => refuse(
                format!("sample {sample} has the label {}, which is no class's number", row[0]),
                "number the classes from 0, or list the labels in the order of the scores, with --classes",
            ),
            _ if row[best] > 1.0 => refuse(
                format!("the labels have {} columns, and are not one-hot", row.len()),
                "head the column of labels `label`, or leave the others out",
            ),
            _ if row.iter().filter(|&&value| value == row[best]).count() == 1 => Ok(best),
            _ => refuse(
                format!("the row of labels for sample {sample} marks no single class"),
                "give each sample one class, as a number, a name or a one-hot row",
            ),
        }
    };
    Ok((rows.rows().into_iter().enumerate().map(class).collect::<Result<_>>()?, given.to_vec()))
}
