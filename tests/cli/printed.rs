//! Figures and tables as a paper prints them. `scripts/check paper` typesets one.

use serde_json::{Value, json};

use crate::plot::attribute;
use crate::sandbox::Sandbox;

const BLUE: [u8; 3] = [0x00, 0x72, 0xB2];

/// Gives each text of an SVG with its left, top, right and bottom, as a renderer sets it, and the size
/// of the whole. Both are in pixels, of which an inch has 96.
fn texts(svg: &str) -> (Vec<(String, [f32; 4])>, [f32; 2]) {
    use resvg::usvg::{Group, Node, Options, Tree};
    fn within(group: &Group) -> Vec<(String, [f32; 4])> {
        let of_node = |node: &Node| match node {
            Node::Group(group) => within(group),
            Node::Text(text) => {
                let ink = text.flattened().bounding_box().transform(text.abs_transform()).unwrap();
                vec![(
                    text.chunks()[0].text().into(),
                    [ink.left(), ink.top(), ink.right(), ink.bottom()],
                )]
            }
            _ => Vec::new(),
        };
        group.children().iter().flat_map(of_node).collect()
    }
    let mut options = Options::default();
    options.fontdb_mut().load_font_data(dejavu::sans::regular().into());
    let tree = Tree::from_str(svg, &options).unwrap();
    (within(tree.root()), [tree.size().width(), tree.size().height()])
}

/// Draws a figure, and checks that no text leaves it or touches another. Gives its words, and its size
/// in inches.
fn legible(sandbox: &Sandbox, flags: &str) -> (Vec<String>, [f32; 2]) {
    sandbox.run(&format!("plot {flags} -o a.svg"));
    let (texts, [width, height]) = texts(&sandbox.read("a.svg"));
    for (at, (words, [left, top, right, bottom])) in texts.iter().enumerate() {
        let is_inside = *left >= 0.0 && *top >= 0.0 && *right <= width && *bottom <= height;
        assert!(is_inside, "{flags}: {words} is cut off");
        for (other, its) in &texts[..at] {
            let is_apart =
                its[2] <= *left || *right <= its[0] || its[3] <= *top || *bottom <= its[1];
            assert!(is_apart, "{flags}: {words} touches {other}");
        }
    }
    let inches = [width, height].map(|side| (side / 0.96).round() / 100.0);
    (texts.into_iter().map(|(words, _)| words).collect(), inches)
}

#[test]
fn the_57_games_fit_a_page_under_their_whole_names() {
    let sweep: Value =
        serde_json::from_str(include_str!("../../configs/sweeps/atari-57.json")).unwrap();
    let games: Vec<String> = serde_json::from_value(sweep["games"].clone()).unwrap();
    let sandbox = Sandbox::new();
    for (at, game) in (0..).zip(&games) {
        let size = (-1.3_f64).powi(at);
        sandbox.make_run(&format!("a-{game}"), json!({"env": game}), &[size, 3.0 * size]);
    }
    let (words, [width, height]) = legible(&sandbox, "");
    assert!(width == 6.75 && height <= 8.4, "{width} by {height}");
    assert!(games.iter().all(|game| words.contains(game)), "{words:?}");
}

#[test]
fn long_names_stay_legible_in_every_kind_of_figure_and_notes_stay_out() {
    let sandbox = Sandbox::new();
    for (name, gamma) in
        [("a setting with a very long name that goes on and on".into(), 0.5), ("W".repeat(70), 0.9)]
    {
        for game in ["MontezumaRevenge", "Skiing"] {
            let config = json!({"env": game, "gamma": gamma, "label": name});
            sandbox.make_run(&format!("{gamma}-{game}"), config, &[-gamma, 1e5 * gamma]);
        }
    }
    let title = "--title 'A title that is too long for one line of a single column of a paper'";
    for kind in ["curves", "efficiency", "aggregate", "profile", "improvement"] {
        let compare = if kind == "improvement" { "" } else { "--compare ppo_cleanrl" };
        for (size, inches) in [("--width 3.25in", 3.25), ("--width 127mm --font-size 11", 5.0)] {
            let (words, [width, _]) =
                legible(&sandbox, &format!("--kind {kind} {compare} {size} {title}"));
            assert_eq!(width, inches);
            assert!(words.iter().all(|it| it != "†" && !it.contains("differs")), "{words:?}");
        }
    }
}

#[test]
fn every_file_has_the_printed_size_and_never_takes_an_unnamed_files_place() {
    let sandbox = Sandbox::new();
    sandbox.make_run("pong", json!({"env": "Pong"}), &[-21.0, -21.0]);
    sandbox.make_run("qbert", json!({"env": "Qbert"}), &[100.0, 900.0]);
    sandbox.make_run("young", json!({"env": "Alien"}), &[]);
    sandbox.write("plot.png", "mine");
    // TeX has 72.27 points to an inch.
    let size = "--width 216.81pt --height 10.16cm --columns 1 --font-size 9";
    let (stdout, stderr) = sandbox.run(&format!("plot runs {size}"));
    assert_eq!((&*stdout, &*sandbox.read("plot.png")), ("wrote plot-2.png\n", "mine"));
    assert!(
        stderr.contains("no episode in the log: young") && stderr.contains("3in by 4in"),
        "{stderr}"
    );

    let file = std::fs::read(sandbox.path("plot-2.png")).unwrap();
    let header = png::Decoder::new(std::io::Cursor::new(&file)).read_info().unwrap();
    assert_eq!(header.info().pixel_dims.unwrap().xppu, 11_811, "300 pixels an inch");
    let picture = image::load_from_memory(&file).unwrap().into_rgb8();
    assert_eq!(picture.dimensions(), (900, 1200));
    let count = |rows: std::ops::Range<u32>, is_wanted: &dyn Fn([u8; 3]) -> bool| {
        picture.enumerate_pixels().filter(|(_, y, it)| rows.contains(y) && is_wanted(it.0)).count()
    };
    assert!(count(0..50, &|[red, ..]| red < 128) > 100, "a title");
    for panel in [0..500, 550..1050] {
        assert!(count(panel, &|colour| colour == BLUE) > 300, "a curve");
    }

    sandbox.run(&format!("plot {size} -o a.pdf"));
    let pdf = String::from_utf8_lossy(&std::fs::read(sandbox.path("a.pdf")).unwrap()).into_owned();
    assert!(pdf.contains("[0 0 216 288]"));
    assert_eq!(legible(&sandbox, size).1, [3.0, 4.0]);
    let svg = sandbox.read("a.svg");
    assert_eq!([attribute(&svg, "viewBox"), attribute(&svg, "font-size")], ["0 0 216 288", "9"]);

    for (flags, saying) in [
        ("--width 3", "with its unit, such as 3.25in"),
        ("--width -3in", "from 0.5in to 100in"),
        ("--height 1e9cm", "from 0.5in to 100in"),
        ("--width 1in --columns 2", "a width of 1.00in is too little for 2 panels"),
        ("--font-size 72", "or a smaller --font-size"),
        ("--height 0.5in", "give a larger --height"),
        ("--width 100in", "too large for a PNG"),
        (&format!("--title {}", "a".repeat(201)), "at most 200 letters"),
    ] {
        sandbox.assert_refuses(&format!("plot {flags}"), saying);
    }
}

#[test]
fn a_bare_table_has_the_best_of_each_row_in_bold_and_its_notes_on_the_terminal() {
    // In Pong random play scores -20.7 and a human 14.6, and in Boxing 0.1 and 12.1.
    let sandbox = Sandbox::new();
    for (label, gamma, pong, boxing) in [("a_1 & b", 0.5, -0.04, 12.1), ("100%", 0.9, -20.7, 12.12)]
    {
        for (game, score) in [("Pong", pong), ("Boxing", boxing)] {
            let config = json!({"env": game, "gamma": gamma, "label": label});
            sandbox.make_run(&format!("{gamma}-{game}"), config, &[score]);
        }
    }
    let (table, notes) = sandbox.run("report --format tabular");
    let expected = r"\begin{tabular}{l r@{}l r@{}l}
\toprule
Game & \multicolumn{2}{c}{a\_1 \& b} & \multicolumn{2}{c}{100\%} \\
\midrule
{Boxing} & 12.1 &  & 12.1 &  \\
{Pong} & \textbf{0.0} &  & $-$20.7 &  \\
\midrule
\multicolumn{5}{l}{\emph{Per cent of human}} \\
{Mean} & \textbf{79.3} &  & 50.1 &  \\
{Median} & \textbf{79.3} &  & 50.1 &  \\
{Interquartile mean} & \textbf{79.3} &  & 50.1 &  \\
{Optimality gap} & \textbf{20.7} &  & 50.0 &  \\
\bottomrule
\end{tabular}
";
    assert_eq!(table, expected);
    assert!(notes.contains("one run of each game") && notes.contains("gamma=0.5"), "{notes}");

    // The mean of Boxing alone is the highest, and does not compare.
    sandbox.make_run("c", json!({"env": "Boxing", "gamma": 0.7}), &[24.1]);
    let (table, _) = sandbox.run("report --format tabular");
    assert!(table.contains(r"{Mean} & \textbf{79.3} &  & 50.1 &  & 200.0 &"), "{table}");
}
