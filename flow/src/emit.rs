//! `emit`: a model in, a design folder out.

use network::integer::Graph;

use crate::design::Contents;
use crate::model::Model;
use crate::{
    Design, Fidelity, Observer, Options, Platform, Report, Result, driver, fusesoc, vivado,
};

#[derive(Clone, Debug)]
pub struct Emitted {
    pub design: Design,
    pub report: Report,
}

/// Writes the design folder. On any failure, the folder stays as it was.
pub fn emit(options: &Options, observer: Observer) -> Result<Emitted> {
    // A slip in the options need not wait for a large model to load.
    options.model_path().and_then(|_| options.target())?;
    let model = Model::compile(options, observer)?;
    let fidelity = model.fidelity(observer)?;
    write(model.graph, Some(fidelity), options, observer)
}

/// As `emit`, from an integer graph in place of `options.model`.
pub fn emit_graph(graph: Graph, options: &Options, observer: Observer) -> Result<Emitted> {
    write(graph, None, options, observer)
}

fn write(
    graph: Graph,
    fidelity: Option<Fidelity>,
    options: &Options,
    observer: Observer,
) -> Result<Emitted> {
    let target = options.target()?;
    observer("planning".into());
    let plan = lowering::plan_with(&graph, &target.request, &target.blocks)?;
    let summary = plan.summary();
    observer("building the hardware".into());
    let hardware = plan.build(&options.design_name())?;
    drop(plan);

    observer("writing the design folder".into());
    let mut design = Design {
        folder: options.folder().into(),
        top: hardware.top,
        files: hardware.files.iter().map(|file| file.name.clone()).collect(),
        inputs: hardware.inputs,
        outputs: hardware.outputs,
        probes: hardware.probes,
        estimate: summary.estimate,
        platform: None,
        graph,
    };
    let report = Report::new(&design.top, &target, summary, fidelity);
    let mut platform = Platform::new(&design, &hardware.files, &target, &report)?;
    let shell = target.shell.map(|shell| crate::shell::export(&design, &mut platform, &shell));
    let mut contents = shell.transpose()?.unwrap_or_default();
    contents.extend(exports(&design, &platform, &hardware.files)?);
    design.platform = Some(platform);
    design.write(hardware.files, contents, &report)?;
    Ok(Emitted { design, report })
}

/// The files that join a design to its board. `rtl` are the accelerator's own.
fn exports(design: &Design, platform: &Platform, rtl: &[hdl::File]) -> Result<Contents> {
    let mut contents = Contents::new();
    if platform.board.vivado.is_some() {
        contents.extend(driver::files(design, platform)?);
    }
    contents.extend(vivado::export(design, platform, rtl)?);
    contents.extend([fusesoc::core_file(design)?]);
    Ok(contents)
}
