//! Mistakes are refused when a module is built, and what is right prints as it should.

use hdlgen_hdl::{Builder, Expr, Module, Size, Storage, Type, Word, cat, identifier, print};

fn delay(width: usize) -> Module {
    let mut m = Builder::new("delay", "One clock.");
    let width = m.generic("WIDTH", width, "");
    let (d, q) = (m.input("d", &width), m.output("q", &width));
    m.register(&q).otherwise(d);
    m.finish().unwrap()
}

/// What is wrong with a module of two inputs and an output, as `describe` fills it.
fn mistake(describe: impl FnOnce(&mut Builder, [Expr; 3])) -> String {
    let mut m = Builder::new("faulty", "");
    let ports = [m.input("a", 4), m.input("b", Type::signed(6)), m.output("y", 4)];
    describe(&mut m, ports);
    m.finish().unwrap_err().mistake
}

#[test]
fn each_mistake_is_named() {
    let mistakes = [
        mistake(|_, _| {}),
        mistake(|m, [_, b, y]| m.assign(&y, b)),
        mistake(|m, [a, b, y]| m.assign(&y, a + b)),
        mistake(|m, [a, _, y]| m.assign(&y, a + 16)),
        mistake(|m, [a, _, y]| m.assign(&y, a.slice(1, 4))),
        mistake(|m, [a, _, y]| m.assign(&y, (&a + &a).slice(0, 2).resize(4))),
        mistake(|m, [a, b, y]| m.assign(&y, a.resize(6).less_than(b).resize(4))),
        mistake(|m, [a, _, y]| m.assign(&y, a.times(&a, 4) + &a)),
        mistake(|m, [a, _, y]| m.assign(&y, a.select(&a, 0))),
        mistake(|m, [a, _, y]| m.assign(&a, y)),
        mistake(|m, [a, ..]| drop(m.wire("a", !a))),
        mistake(|m, [a, ..]| drop(m.wire("logic", !a))),
        mistake(|m, [a, ..]| m.instance("late", &delay(4), [("d", a)])),
        mistake(|m, [_, b, y]| m.instance("late", &delay(4), [("d", b), ("q", y)])),
        mistake(|m, [a, _, y]| {
            let n = Size::index("n", 3);
            m.instances("late", &delay(2), &[&n], [("d", a.lane(&n, 2)), ("q", y.lane(&n, 2))]);
        }),
        mistake(|m, [a, _, y]| {
            let n = Size::index("n", 2);
            m.series("late", vec![delay(2), delay(3)], &[&n], [("d", a), ("q", y)]);
        }),
        mistake(|m, [a, _, y]| {
            let ram = m.ram("words", [&4.into(), &5.into()], Storage::LutRam);
            m.assign(&y, ram.read(&a));
        }),
    ];
    insta::assert_snapshot!(mistakes.join("\n"));
}

#[test]
fn two_modules_of_one_name_must_be_one_text() {
    let constant = |value: i32| {
        let mut m = Builder::new("constant", "");
        let y = m.output("y", 2);
        m.assign(&y, value);
        m.finish().unwrap()
    };
    let mut m = Builder::new("top", "");
    for value in [1, 2] {
        let y = m.output(&format!("y{value}"), 2);
        m.instance(&format!("c{value}"), &constant(value), [("y", y)]);
    }
    let error = print(&m.finish().unwrap()).unwrap_err();
    assert_eq!(error.mistake, "two different files are both named constant.v");
}

#[test]
fn a_hierarchy_prints_each_module_once_with_its_memory_files() {
    let mut rom = Builder::new("rom", "Two words.");
    let (address, word) = (rom.input("address", 1), rom.output("word", 6));
    let words = [0b10_1010_u64, 0b00_0001]
        .map(|bits| (0..6).map(|bit| bits >> bit & 1 == 1).collect::<Word>());
    let words = rom.rom("words", [&6.into(), &2.into()], words.to_vec(), Storage::Logic);
    rom.register(&word).otherwise(words.read(&address));

    let mut m = Builder::new("top", "From \"a\"\u{7} \\\nsynthesis translate_off `undef");
    let lanes = m.size("LANES", 2, "side by side");
    m.size("NEVER_USED", 7, "");
    let (x, y) = (m.input("x", &lanes * 3), m.output("y", &lanes * 3));
    let (limit, below) = (m.constant("LIMIT", Type::signed(6), -5, ""), m.output("below", 1));
    m.section("Each lane a clock later.");
    let lane = Size::index("lane", &lanes);
    m.instances("late", &delay(3), &[&lane], [("d", x.lane(&lane, 3)), ("q", y.lane(&lane, 3))]);
    m.section("A signed comparison of bits that have no sign.");
    let (word, spare) = (m.net("word", 6), m.net("spare", 2));
    m.instance("table0", &rom.finish().unwrap(), [("address", x.bit(0)), ("word", word.clone())]);
    m.instance("other", &delay(2), [("d", cat([x.bit(5), x.bit(0)])), ("q", spare)]);
    m.register(&below).reset(0).when(&x.bit(1), word.with_sign(true).less_than(limit));

    let files = print(&m.finish().unwrap()).unwrap();
    let text: Vec<_> =
        files.iter().map(|file| format!("==== {}\n{}", file.name, file.text)).collect();
    insta::assert_snapshot!(text.concat());
}

#[test]
fn any_text_becomes_an_identifier() {
    let cases = [
        ("/features.1/Conv", "features_1_conv"),
        ("7", "layer_7"),
        ("Module", "layer_module"),
        ("層", "layer"),
    ];
    for (text, expected) in cases {
        assert_eq!(identifier(text, "layer"), expected);
    }
    assert_eq!(identifier(&("long".repeat(99) + "/end"), "layer").len(), 40);
}
