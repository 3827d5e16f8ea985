//! `report.json`: what was asked for, and what the planner expects of its choice.

use lowering::Summary;
use primitives::Resources;
use serde::Serialize;

use crate::Fidelity;
use crate::options::Target;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub generator: &'static str,
    pub top: String,
    pub board: String,
    pub part: String,
    pub capacity: Resources,
    pub budget: Resources,
    pub clock_mhz: f64,
    /// If the design meets `clock_mhz`.
    pub frames_per_second: f64,
    /// Absent from a design that was not made from a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantisation: Option<Fidelity>,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Report {
    pub(crate) fn new(
        top: &str,
        target: &Target,
        summary: Summary,
        quantisation: Option<Fidelity>,
    ) -> Self {
        Self {
            generator: super::GENERATOR,
            top: top.into(),
            board: target.board.name.clone(),
            part: target.board.part.to_string(),
            capacity: target.board.capacity,
            budget: target.request.budget,
            clock_mhz: target.clock_mhz,
            frames_per_second: target.clock_mhz * 1e6 / summary.estimate.interval as f64,
            quantisation,
            summary,
        }
    }
}
