//! Accuracy, precision, recall, F1 and the confusion matrix.

use serde::Serialize;

/// With more classes than this, there is no confusion matrix.
const MOST_CONFUSED: usize = 256;

/// Each is 0 where it would be a share of nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct ClassScores {
    /// With this label.
    pub samples: usize,
    #[serde(flatten)]
    pub scores: Scores,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scoresheet {
    pub name: &'static str,
    pub accuracy: f64,
    /// The share of samples whose label is among the answers, if there are several for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_k_accuracy: Option<f64>,
    /// The plain means over the classes that occur as a label or as an answer.
    #[serde(flatten)]
    pub scores: Scores,
    pub classes: Vec<ClassScores>,
    /// Counts by label, and then by answer.
    pub confusion: Option<Vec<Vec<usize>>>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    labelled: usize,
    answered: usize,
    right: usize,
}

impl Counts {
    fn scores(self) -> Scores {
        Scores {
            precision: share(self.right, self.answered),
            recall: share(self.right, self.labelled),
            f1: share(2 * self.right, self.answered + self.labelled),
        }
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Scoresheet {
    /// From each sample's label and its answers, the best first.
    pub(super) fn new<'a>(
        name: &'static str,
        classes: usize,
        samples: impl Iterator<Item = (usize, &'a [usize])>,
    ) -> Self {
        let mut counts = vec![Counts::default(); classes];
        let mut confusion = (classes <= MOST_CONFUSED).then(|| vec![vec![0; classes]; classes]);
        let (mut total, mut among, mut has_several) = (0, 0, false);
        for (label, answers) in samples {
            counts[label].labelled += 1;
            counts[answers[0]].answered += 1;
            counts[label].right += usize::from(answers[0] == label);
            confusion.iter_mut().for_each(|matrix| matrix[label][answers[0]] += 1);
            total += 1;
            among += usize::from(answers.contains(&label));
            has_several |= answers.len() > 1;
        }
        let occurring = || counts.iter().filter(|it| it.labelled + it.answered > 0);
        let mean = |figure: fn(Scores) -> f64| {
            occurring().map(|it| figure(it.scores())).sum::<f64>() / occurring().count() as f64
        };
        Self {
            name,
            accuracy: share(counts.iter().map(|it| it.right).sum(), total),
            top_k_accuracy: has_several.then(|| share(among, total)),
            scores: Scores {
                precision: mean(|it| it.precision),
                recall: mean(|it| it.recall),
                f1: mean(|it| it.f1),
            },
            classes: counts
                .iter()
                .map(|it| ClassScores { samples: it.labelled, scores: it.scores() })
                .collect(),
            confusion,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_that_never_occurs_is_left_out_of_the_means() {
        let samples: [(usize, &[usize]); 4] =
            [(0, &[0, 1]), (0, &[1, 0]), (0, &[0, 2]), (1, &[1, 2])];
        let sheet = Scoresheet::new("source", 3, samples.into_iter());
        assert_eq!((sheet.accuracy, sheet.top_k_accuracy), (0.75, Some(1.0)));
        assert_eq!(sheet.classes[0].scores, Scores { precision: 1.0, recall: 2.0 / 3.0, f1: 0.8 });
        assert_eq!(sheet.scores.precision, 0.75);
        assert_eq!(sheet.confusion.unwrap(), [[2, 1, 0], [0, 1, 0], [0, 0, 0]]);
    }
}
