//! `eval`: the source model, the integer model and the RTL, scored on labelled samples.

mod scores;
mod task;

use std::path::PathBuf;

use itertools::Itertools;
use network::Diagnostic;
use network::quantise::{self, TensorError};
use network::samples::{self, Column, Columns, Labelled, Samples};
use serde::Serialize;

pub use scores::{ClassScores, Scores, Scoresheet};
use task::Task;

use crate::model::{self, Model, Source};
use crate::{
    Observer, Options, Result, SimOptions, Simulator, Stimulus, emit_graph, refuse, simulate,
};

/// The results do not depend on the board, so the RTL needs none but a large one.
const DEFAULT_BOARD: &str = "zcu102";
const MOST_GROUPS: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct EvalOptions {
    pub input: PathBuf,
    /// A file, the key of an array in `input`, or the heading or number of a column.
    pub labels: Option<String>,
    /// In the order of the scores. Without them, text labels are taken in sorted order.
    pub classes: Vec<String>,
    /// As `labels`.
    pub group_by: Option<String>,
    /// The output that is scored.
    pub score: Option<String>,
    /// A lone score above this means class 1. The default is 0.5 for a probability, and 0 for a logit.
    pub threshold: Option<f64>,
    pub rtl: bool,
    pub simulator: Option<Simulator>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    pub samples: usize,
    /// The one that was scored.
    pub output: String,
    pub classes: Vec<String>,
    /// Above which a lone score meant class 1.
    pub threshold: Option<f64>,
    /// The source, the integer model and perhaps the RTL.
    pub models: Vec<Scoresheet>,
    pub group_by: Option<String>,
    pub groups: Vec<Group>,
    /// The integer model's errors against the source, on all samples.
    pub outputs: Vec<TensorError>,
    /// Likewise after each node, with those of the earlier nodes in them, on a share of the samples.
    pub layers: Vec<TensorError>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub value: String,
    pub samples: usize,
    pub models: Vec<Scoresheet>,
}

pub fn evaluate(
    project: &Options,
    options: &EvalOptions,
    observer: Observer,
) -> Result<Evaluation> {
    let board = project.board.clone().or(Some(DEFAULT_BOARD.into()));
    let project = &Options { board, ..project.clone() };
    project.target()?;
    let columns =
        Columns { labels: options.labels.as_deref(), groups: options.group_by.as_deref() };
    let shared = (project.calibrate.as_ref() == Some(&options.input)).then_some(columns);
    let model = Model::of(Source::read_beside(project, shared, observer)?, project, observer)?;
    let source = &model.source.network;
    let Labelled { samples, labels, groups } =
        samples::read_labelled(&options.input, &model::tensors(source), columns)?;

    let groups = groups.map(grouped).transpose()?.unwrap_or_default();

    observer("running the source model".into());
    let expected = source.evaluate_all(&samples);
    let task = Task::new(source, &expected, &labels, options)?;
    observer("running the integer model".into());
    let integer = model.run(&samples)?.values;
    let rtl =
        options.rtl.then(|| run_rtl(&model, project, options, &samples, observer)).transpose()?;
    let results = [("source", &expected), ("integer", &integer)]
        .into_iter()
        .chain(rtl.iter().map(|it| ("rtl", it)));
    let answers = results.map(|(name, results)| (name, task.answers(results))).collect_vec();
    let score = |members: &[usize]| {
        let sheets = answers.iter().map(|(name, answers)| {
            let pairs = members.iter().map(|&sample| (task.truths[sample], &answers[sample][..]));
            Scoresheet::new(name, task.classes.len(), pairs)
        });
        sheets.collect_vec()
    };

    observer("measuring each layer".into());
    let outputs = quantise::output_errors(source, &expected, &integer);
    let mut layers = quantise::layer_errors(
        source,
        &model.quantised.network,
        &quantise::affordable(source, &samples),
    );
    // The outputs' errors are the integer model's own, which take in those of a softmax.
    layers.retain(|layer| outputs.iter().all(|output| output.name != layer.name));
    layers.extend(outputs.iter().cloned());
    let group = |(value, members): (String, Vec<usize>)| Group {
        value,
        samples: members.len(),
        models: score(&members),
    };
    Ok(Evaluation {
        samples: task.truths.len(),
        output: outputs[task.output].name.clone(),
        classes: task.classes.clone(),
        threshold: task.threshold,
        models: score(&(0..task.truths.len()).collect_vec()),
        group_by: options.group_by.clone(),
        groups: groups.into_iter().map(group).collect(),
        outputs,
        layers,
    })
}

fn run_rtl(
    model: &Model,
    project: &Options,
    options: &EvalOptions,
    samples: &Samples,
    observer: Observer,
) -> Result<Samples> {
    let scratch = crate::sim::scratch()?;
    let project = Options { output: Some(scratch.path().join("design")), ..project.clone() };
    let design = emit_graph(model.graph.clone(), &project, observer)?.design;
    let stimulus = Stimulus::Samples(samples.clone());
    let options = SimOptions { simulator: options.simulator, stimulus, ..SimOptions::default() };
    Ok(simulate(&design, &options, observer)?.outputs.values)
}

/// Each value of a column, in order, with its samples.
fn grouped(column: Column) -> Result<Vec<(String, Vec<usize>)>> {
    let values: Vec<_> = match column {
        Column::Text(cells) => cells.into_iter().map(|cell| (0.0, cell)).collect(),
        Column::Numbers(rows) if rows.ncols() == 1 => {
            // A float32's own digits, unless it is none.
            let shown = |x: f64| {
                if f64::from(x as f32) == x && x.fract() != 0.0 {
                    (x as f32).to_string()
                } else {
                    x.to_string()
                }
            };
            rows.iter().map(|x| (x + 0.0, shown(x + 0.0))).collect()
        }
        Column::Numbers(rows) => {
            let cause = format!("--group-by has {} values for each sample", rows.ncols());
            return Err(Diagnostic::new(cause, "give one for each").into());
        }
    };
    let order = |a: &usize, b: &usize| {
        values[*a].0.total_cmp(&values[*b].0).then(values[*a].1.cmp(&values[*b].1))
    };
    let samples = (0..values.len()).sorted_by(order).collect_vec();
    let groups = samples.chunk_by(|a, b| order(a, b).is_eq());
    let groups =
        groups.map(|members| (values[members[0]].1.clone(), members.to_vec())).collect_vec();
    if groups.len() > MOST_GROUPS {
        return refuse(
            format!(
                "--group-by has {} different values, and the limit is {MOST_GROUPS}",
                groups.len()
            ),
            "round the values into a few bands",
        );
    }
    Ok(groups)
}
