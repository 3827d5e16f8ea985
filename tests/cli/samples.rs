//! Files of samples as people save them, both to calibrate on and to run.

use itertools::Itertools;
use network::onnx::builder::Model;

use crate::project::Project;

/// Two images of 2 x 3 x 4.
fn values() -> Vec<u8> {
    (0..48).map(|n| n * 5 % 17).collect()
}

fn npy(dtype: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn widened<const N: usize>(bytes: fn(u8) -> [u8; N]) -> Vec<u8> {
    values().into_iter().flat_map(bytes).collect()
}

fn project() -> Project {
    let (project, model) = (Project::new(), Model::new());
    let weights = model.floats(&[1, 2, 2, 2], (1..9).map(|n| (n as f32).sin()));
    model.input("image", &[2, 3, 4]).op("Conv", &[weights]).output("y");
    project.write("model.onnx", model.to_bytes());
    project.write("plain.npy", npy("|u1", false, "2, 2, 3, 4", &values()));
    project
}

#[test]
fn every_way_of_saving_gives_the_same_results() {
    let (project, shape) = (project(), "2, 2, 3, 4");
    let reversed = itertools::iproduct!(0..4, 0..3, 0..2, 0..2);
    let fortran = reversed.map(|(x, y, c, n)| values()[n * 24 + c * 12 + y * 4 + x]).collect_vec();
    let rows = |separator: &str, fraction: &str| {
        let row =
            |row: &[u8]| row.iter().map(|x| format!("{x}{fraction}")).join(separator) + "\r\n";
        values().chunks(24).map(row).join("")
    };
    let header = |separator| (0..24).map(|n| format!("pixel {n}")).join(separator);
    let files = [
        ("a.npy", npy("<f4", false, shape, &widened(|x| f32::from(x).to_le_bytes()))),
        ("b.npy", npy(">f8", false, "2, 24", &widened(|x| f64::from(x).to_be_bytes()))),
        ("c.npy", npy("<i8", false, "2, 1, 2, 3, 4", &widened(|x| i64::from(x).to_le_bytes()))),
        ("d.npy", npy("|i1", true, shape, &fortran)),
        ("e.csv", format!("{}\r\n{}", header(","), rows(",", "")).into()),
        ("f.CSV", format!("Images\r\n\r\n{}\r\n{}", header(";"), rows(";", ",0")).into()),
    ];
    let run = |file: &str| project.succeeds(&format!("run --calibrate {file} --input {file}"));
    let expected = run("plain.npy");
    for (name, contents) in files {
        project.write(name, contents);
        assert_eq!(run(name), expected, "{name}");
    }
    project.write("one.npy", npy("|u1", false, "2, 3, 4", &values()[..24]));
    let one = project.succeeds("run --calibrate plain.npy --input one.npy");
    assert_eq!(one.lines().collect_vec(), expected.lines().take(1).collect_vec());
}

#[test]
fn samples_that_cannot_serve_are_refused_with_the_cause() {
    let project = project();
    let cases = [
        (
            npy("|u1", false, "2, 3, 4, 2", &values()),
            "is channels-last, but \"image\" is channels-first",
        ),
        (npy("<f4", false, "2, 24", &widened(|_| f32::NAN.to_le_bytes())), "found NaN"),
        (npy("|u1", false, "0, 24", &[]), "expected at least one sample"),
        (npy("|u1", false, "2, 24", &[0; 48]), "every value in its samples is 0"),
        (Vec::new(), "the file is empty"),
    ];
    for (contents, cause) in cases {
        project.write("bad.npy", contents);
        let errors = project.fails("emit --calibrate bad.npy");
        assert!(errors.contains(cause) && !project.path("design").exists(), "{errors}");
    }
}
