//! `emit`: a model in, a design folder out.

use network::integer::Graph;

use crate::{Design, Observer, Options, Report, Result, model};

#[derive(Clone, Debug)]
pub struct Emitted {
    pub design: Design,
    pub report: Report,
}

/// Writes the design folder. On any failure, the folder stays as it was.
pub fn emit(options: &Options, observer: Observer) -> Result<Emitted> {
    // A slip in the options need not wait for a large model to load.
    options.model_path().and_then(|_| options.target())?;
    emit_graph(model::lower(options, observer)?, options, observer)
}

/// As `emit`, from an integer graph in place of `options.model`.
pub fn emit_graph(graph: Graph, options: &Options, observer: Observer) -> Result<Emitted> {
    let target = options.target()?;
    observer("planning".into());
    let plan = lowering::plan(&graph, &target.request)?;
    let summary = plan.summary();
    observer("building the hardware".into());
    let hardware = plan.build(&options.design_name())?;
    drop(plan);

    observer("writing the design folder".into());
    let design = Design {
        folder: options.folder().into(),
        top: hardware.top,
        files: hardware.files.iter().map(|file| file.name.clone()).collect(),
        inputs: hardware.inputs,
        outputs: hardware.outputs,
        probes: hardware.probes,
        estimate: summary.estimate,
        graph,
    };
    let report = Report::new(&design.top, &target, summary);
    design.write(hardware.files, &report)?;
    Ok(Emitted { design, report })
}
