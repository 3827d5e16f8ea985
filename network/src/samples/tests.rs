use ndarray::{IxDyn, array};

use super::*;

const X: Tensor = Tensor { name: "x", shape: &[3] };
const IMAGE: Tensor = Tensor { name: "image", shape: &[1, 2, 3] };

fn npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn refusal(format: Format, bytes: &[u8], tensors: &[Tensor]) -> String {
    format.parse(bytes, tensors).unwrap_err().cause
}

#[test]
fn arrays_of_any_dtype_and_order_read_alike() {
    let files = [
        npy("|u1", "False", "(2, 3)", &[1, 2, 0, 2, 1, 1]),
        npy("|i1", "True", "(2, 3)", &[1, 2, 2, 1, 0, 1]),
        npy(">i2", "False", "(2, 1, 3)", &[0, 1, 0, 2, 0, 0, 0, 2, 0, 1, 0, 1]),
        npy("<f2", "False", "(2, 3)", &[0, 60, 0, 64, 0, 0, 0, 64, 0, 60, 0, 60]),
    ];
    for file in files {
        assert_eq!(Format::Npy.parse(&file, &[X]).unwrap(), [array![[1., 2., 0.], [2., 1., 1.]]]);
    }
}

#[test]
fn only_shapes_that_move_no_value_are_accepted() {
    let count =
        |shape: &[usize]| rows(&ArrayD::zeros(IxDyn(shape)), &IMAGE).map(|r| r.nrows()).ok();
    for single in [&[1, 2, 3][..], &[2, 3], &[6], &[1, 1, 2, 3]] {
        assert_eq!(count(single), Some(1), "{single:?}");
    }
    for five in [&[5, 1, 2, 3][..], &[5, 2, 3], &[5, 6], &[5, 1, 1, 2, 3]] {
        assert_eq!(count(five), Some(5), "{five:?}");
    }
    for wrong in [&[5, 3, 2][..], &[12], &[0, 2, 3], &[4, 5, 2, 3], &[]] {
        assert_eq!(count(wrong), None, "{wrong:?}");
    }
}

#[test]
fn a_damaged_array_is_refused_with_the_cause() {
    let cause = |file: Vec<u8>| refusal(Format::Npy, &file, &[X]);
    assert!(cause(npy("|u1", "False", "(2, 3)", &[1; 4])).contains("expected 6 values, found 4"));
    assert!(cause(npy("<c8", "False", "(3,)", &[0; 24])).contains("dtype '<c8'"));
    let nan = [0.0, f32::NAN, 0.0].map(f32::to_le_bytes).concat();
    assert!(cause(npy("<f4", "False", "(3,)", &nan)).contains("NaN at element 1 of sample 0"));
    let huge = npy("|u1", "False", "(4294967296, 4294967296, 3)", &[]);
    assert!(cause(huge).contains("not a whole .npy array"));
}

#[test]
fn what_is_written_reads_back_and_no_prefix_of_an_array_does() {
    let samples = [array![[0.1, -2e-30, 3.0]], array![[1., 2., 3., 4., 5., 6.]]];
    let tensors = [Tensor { name: "17", ..X }, IMAGE];
    for (format, count) in [(Format::Npy, 1), (Format::Npz, 2), (Format::Csv, 1), (Format::Csv, 2)]
    {
        let (tensors, samples) = (&tensors[..count], samples[..count].to_vec());
        let bytes = format.print(tensors, &samples).unwrap();
        assert_eq!(format.parse(&bytes, tensors).unwrap(), samples);
        if format != Format::Csv {
            assert!((0..bytes.len()).all(|end| format.parse(&bytes[..end], tensors).is_err()));
        }
    }
}

#[test]
fn an_archive_is_keyed_by_name_or_by_custom() {
    let named = |name| Tensor { name, ..X };
    let samples = vec![array![[1., 2., 3.]], array![[4., 5., 6.]]];
    let both = Format::Npz.print(&[named("y"), named("x")], &samples).unwrap();
    assert_eq!(Format::Npz.parse(&both, &[named("y")]).unwrap(), samples[..1]);
    assert_eq!(Format::Npz.parse(&both, &[named("input")]).unwrap(), samples[1..]);
    assert!(refusal(Format::Npz, &both, &[named("x"), named("z")]).contains(r#"found ["y", "x"]"#));
    let lone = Format::Npz.print(&[named("arr_0")], &samples).unwrap();
    assert_eq!(Format::Npz.parse(&lone, &[X]).unwrap(), samples[..1]);
}

#[test]
fn tables_as_people_save_them_read_alike() {
    let tables = [
        "1,-0.5,3\n4,5,6",
        "\u{feff}a,b,c\r\n1,-0.5,3\r\n4,5,6\r\n",
        "Samples, second try\n\na;b;c\n1;-0,5;3;;\n;;;;\n4;5;6;;\n",
        "1\t-0.5\t3\r4\t5\t6\r",
        "# from savetxt\n1.0e+00  -5.0e-01 3.0e+00\n4 5 6\n",
        "2024-01-05\nrun 7, 12:30\n1;-0.5;3\n4;5;6\n",
        "0,1,2\n1.0,-0.5,3.0\n4.0,5.0,6.0\n",
        "Label,a,b,c\ncat,1,-0.5,3\ndog,4,5,6\n",
        ",e0,e1,e2\n,\"1\",\"-0,5\",3\n, 4 , 5 , 6\n",
    ];
    for table in tables {
        let samples = Format::Csv.parse(table.as_bytes(), &[X]);
        assert_eq!(samples, Ok(vec![array![[1., -0.5, 3.], [4., 5., 6.]]]), "{table:?}");
    }
    assert_eq!(Format::Csv.parse(b"1\n2\n3\n", &[X]), Ok(vec![array![[1., 2., 3.]]]));
    assert_eq!(Format::of(Path::new("X.CSV"), &[X]), Ok(Format::Csv));
}

#[test]
fn a_doubtful_table_is_refused_by_line() {
    let cases = [
        ("a,b,c\r\n\r\n1,2\r\n", "line 3: expected 3 values, found 2"),
        ("1,oops,3\n4,5,6", "line 1: expected a finite number in column 2, found \"oops\""),
        ("1,2,3\n4,,6", "line 2: expected a finite number in column 2, found \"\""),
        ("nan,nan,nan\n4,5,6", "line 1: expected a finite number in column 1, found \"nan\""),
        ("a,b,c\n#N/A,NA,3\n4,5,6", "line 2: expected a finite number in column 1, found \"#N/A\""),
        ("1;1,234;3", "line 1: expected a finite number in column 2, found \"1,234\""),
        ("0,5;1.234;3", "line 1: expected a finite number in column 2, found \"1.234\""),
        ("0,1,2\n4,5,6", "line 1: 0, 1, 2 and so on may be a sample"),
        ("a,b,c\n", "expected at least one sample, found none"),
    ];
    for (table, cause) in cases {
        let found = refusal(Format::Csv, table.as_bytes(), &[X]);
        assert!(found.starts_with(cause), "{found}");
    }
}
