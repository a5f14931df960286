use serde_json::json;

use crate::sandbox::Sandbox;

const BLUE: [u8; 3] = [0x00, 0x72, 0xB2];

/// The heights of the longest `shape` in the first setting's colour, which grow downwards.
fn heights(svg: &str, shape: &str) -> Vec<f64> {
    let shapes = svg.lines().filter(|line| line.starts_with(shape) && line.contains("#0072B2"));
    let points = shapes.max_by_key(|line| line.len()).unwrap().split("points=\"").nth(1).unwrap();
    points.split(' ').filter_map(|point| point.split_once(',')?.1.parse().ok()).collect()
}

/// The height of the tick that is labelled `score`.
fn height_of(svg: &str, score: &str) -> f64 {
    let lines: Vec<_> = svg.lines().collect();
    let label =
        lines.windows(2).find(|pair| pair[1] == score && pair[0].contains("\"end\"")).unwrap();
    label[0].split(" y=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap()
}

#[test]
fn seeds_are_drawn_as_their_smoothed_mean_within_a_band() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a-1", json!({"seed": 1}), &[0.0, 10.0, 30.0]);
    sandbox.make_run("a-2", json!({"seed": 2}), &[20.0, 50.0, 70.0]);
    sandbox.run("plot --smooth 2 -o curve.svg");
    let svg = sandbox.read("curve.svg");
    let (line, band) = (heights(&svg, "<polyline"), heights(&svg, "<polygon"));
    let (first, last) = (0, line.len() - 1);
    let drawn = [line[first], line[last], band[first], band[last], band[last + 1]];
    assert_eq!(drawn, ["10", "40", "0", "20", "60"].map(|score| height_of(&svg, score)));
    assert!(svg.contains("\nsteps\n") && svg.contains("\n1k\n"));

    sandbox.run("plot --x-axis time -o curve.svg");
    let svg = sandbox.read("curve.svg");
    assert!(svg.contains("\nminutes\n") && !svg.contains("\n1k\n"));
}

#[test]
fn a_mean_ends_where_a_seed_does_and_the_other_seed_goes_on_alone() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a-1", json!({"seed": 1}), &[0.0; 10]);
    sandbox.make_run("a-2", json!({"seed": 2}), &[40.0]);
    sandbox.write("runs/a-2/games.csv", "steps,seconds,score,length,cut_short\n100,1,40,9,0\n");
    sandbox.write("runs/a-2/metrics.csv", "steps,seconds,score_mean\n500,5,40\n");
    sandbox.run("plot -o curve.svg");
    let svg = sandbox.read("curve.svg");
    let lines = svg.lines().filter(|it| it.starts_with("<polyline") && it.len() > 1000);
    let levels = lines.map(|line| {
        let mut levels = heights(line, "<polyline");
        levels.dedup();
        levels
    });
    assert_eq!(Vec::from_iter(levels), ["20", "0"].map(|score| [height_of(&svg, score)]));
}

#[test]
fn any_logged_metric_or_the_evaluations_are_drawn_against_frames_under_ones_own_labels() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a", json!({"env": "Pong"}), &[1.0]);
    sandbox.write("runs/a/evaluations.csv", "steps,seconds,eval_score_mean\n500,3,10\n1000,6,30\n");
    for (metric, middle, last) in [("Entropy", None, "1.2"), ("eval_score", Some("20"), "30")] {
        sandbox
            .run(&format!("plot --metric {metric} -x frames --y-label Up --label a=Mine -o a.svg"));
        let svg = sandbox.read("a.svg");
        let line = heights(&svg, "<polyline");
        assert_eq!(line[line.len() - 1], height_of(&svg, last));
        assert!(middle.is_none_or(|it| (line[line.len() / 2] - height_of(&svg, it)).abs() < 4.0));
        assert!(["frames", "4k", "Up", "Mine"].iter().all(|it| svg.contains(&format!("\n{it}\n"))));
    }
}

#[test]
fn an_improvement_is_drawn_at_its_probability() {
    let sandbox = Sandbox::new();
    // The second setting's one run beats four of the first's five.
    for seed in 1..=5 {
        sandbox.make_run(&format!("a-{seed}"), json!({"seed": seed}), &[f64::from(seed)]);
    }
    sandbox.make_run("b", json!({"gamma": 0.5}), &[4.5]);
    sandbox.run("plot --kind improvement -o a.svg");
    let svg = sandbox.read("a.svg");
    let number_after = |text: &str, key: &str| {
        text.rsplit(key).next().unwrap().split('"').next().unwrap().to_owned()
    };
    let tick = svg.split_once("\n80\n").unwrap().0;
    assert_eq!(number_after(&svg, "<circle cx=\""), number_after(tick, "<text x=\""));
    assert!(svg.contains("\nb over a\n"));
}

#[test]
fn a_png_has_a_panel_for_each_game_and_never_takes_an_unnamed_files_place() {
    let sandbox = Sandbox::new();
    sandbox.make_run("pong", json!({"env": "Pong"}), &[-21.0, -21.0]);
    sandbox.make_run("qbert", json!({"env": "Qbert"}), &[100.0, 900.0]);
    sandbox.make_run("young", json!({"env": "Alien"}), &[]);
    sandbox.write("plot.png", "mine");
    let (stdout, stderr) = sandbox.run("plot runs");
    assert_eq!((&*stdout, &*sandbox.read("plot.png")), ("wrote plot-2.png\n", "mine"));
    assert!(stderr.contains("no episode in the log: young"), "{stderr}");

    let picture = image::open(sandbox.path("plot-2.png")).unwrap().into_rgb8();
    assert_eq!(picture.width(), 2 * 880);
    for panel in [0..880, 880..1760] {
        let count = |rows: std::ops::Range<u32>, is_wanted: &dyn Fn([u8; 3]) -> bool| {
            let pixels = picture.enumerate_pixels();
            pixels
                .filter(|(x, y, pixel)| panel.contains(x) && rows.contains(y) && is_wanted(pixel.0))
                .count()
        };
        assert!(count(60..520, &|colour| colour == BLUE) > 300, "a curve");
        assert!(count(0..56, &|[red, ..]| red < 128) > 100, "a title");
    }
}

#[test]
fn a_runs_name_stays_text_in_svg_png_and_pdf() {
    let sandbox = Sandbox::new();
    sandbox.make_run("<script>&\"\x07é", json!({}), &[1.0]);
    sandbox.run("plot -o figures/a.svg");
    assert!(sandbox.read("figures/a.svg").contains("\n&lt;script&gt;&amp;&quot;\\u{7}é\n"));
    // It is drawn from the SVG by a strict parser.
    sandbox.run("plot -o a.PNG");
    sandbox.run("plot -o a.pdf --title '中 <b>'");
    let pdf = String::from_utf8_lossy(&std::fs::read(sandbox.path("a.pdf")).unwrap()).into_owned();
    assert!(pdf.starts_with("%PDF") && pdf.contains("DejaVuSans"));
}

#[test]
fn a_plot_that_cannot_be_made_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.assert_refuses("plot", "runs does not exist");
    sandbox.make_run("young", json!({}), &[]);
    sandbox.assert_refuses("plot", "no episode has ended yet in young");
    sandbox.make_run("young", json!({}), &[1.0]);
    sandbox.assert_refuses("plot -o a.eps", "ends in .png or .svg or .pdf");
    sandbox.assert_refuses("plot --metric entrpy", "one of entropy, score_mean");
    sandbox.assert_refuses("plot --metric eval_score", "train with --eval-every");
    sandbox.assert_refuses("plot --kind improvement", "needs two settings");
    sandbox.assert_refuses("plot --kind profile --smooth 3", "does not use --smooth");
    sandbox.assert_refuses("plot --use-max", "curves come from the logs");
    sandbox.assert_refuses(
        "plot -o runs/young/games.csv/a.png",
        "cannot write runs/young/games.csv/a.png",
    );
}
