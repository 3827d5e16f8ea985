use primitives::Resources;

use super::*;

fn options(text: &str) -> Options {
    Options::parse(&format!("board = 'pynq-z2'\n{text}")).unwrap()
}

#[test]
fn the_command_line_wins_goal_for_goal_and_limit_for_limit() {
    let project = options("fastest = true\nbudget = { lut = 900, dsp = 7 }");
    let budget = "dsp=0, BRAM=2.5".parse().unwrap();
    let line = Options { fps: Some(30_000.0), budget, ..Options::default() };
    let request = line.or(project).target().unwrap().request;
    assert_eq!(request.goal, Goal::Cycles(3333));
    assert_eq!(request.budget, Resources { lut: 900.0, ff: 85120.0, dsp: 0.0, bram: 2.5 });
}

#[test]
fn a_latency_may_join_a_rate_and_replaces_the_projects() {
    let goal = |options: Options| options.target().unwrap().request.goal;
    let both = options("latency = 40\ncycles = 9");
    assert_eq!(goal(both.clone()), Goal::Latency { latency: 40, interval: Some(9) });
    let line = Options { latency: Some(12), ..Options::default() };
    assert_eq!(goal(line.or(both)), Goal::Latency { latency: 12, interval: None });
}

#[test]
fn shapes_are_read_in_every_spelling() {
    for (name, text) in
        [("", "'1,3,8'"), ("", "[1, 3, 8]"), ("x", "'x=1x3x8'"), ("x", "{ x = [1, 3, 8] }")]
    {
        let shapes = options(&format!("input_shape = {text}")).input_shape.0;
        assert_eq!(shapes, [(name.into(), vec![1, 3, 8])].into());
    }
    assert!(["", "3x0", "x=", "3,-1"].iter().all(|text| text.parse::<InputShapes>().is_err()));
}

#[test]
fn senseless_options_are_refused() {
    let cases = [
        ("cycles = 0", "`cycles` is 0"),
        ("latency = 0", "`latency` is 0"),
        ("latency = 9\nfastest = true", "more than one goal"),
        ("clock = nan", "`clock` is NaN"),
        ("fps = 2e8", "more than one a clock at 100 MHz"),
        ("cycles = 9\nfastest = true", "more than one goal"),
        ("budget.dsp = 221", "dsp=221, but pynq-z2 has 220"),
    ];
    for (text, cause) in cases {
        let found = options(text).target().err().unwrap().to_string();
        assert!(found.contains(cause), "{found}");
    }
    for budget in ["luts=4", "dsp", "dsp=1,dsp=2", "lut=20,000"] {
        assert!(budget.parse::<Budget>().is_err(), "{budget}");
    }
}

#[test]
fn a_model_called_model_takes_its_folders_name() {
    let name = |model: &str| options(&format!("model = '{model}'")).design_name();
    assert_eq!(name("src/digits.onnx"), "digits");
    assert_eq!(name("src/model.onnx"), "src");
    assert_eq!(name("src/../model.onnx"), "flow");
}
