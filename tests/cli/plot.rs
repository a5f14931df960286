//! What each kind of figure shows. `printed.rs` has how it is laid out.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

type Row = HashMap<String, String>;

impl Sandbox {
    /// Gives the rows of a figure's CSV, and what the terminal was told.
    fn numbers_of_plot(&self, flags: &str) -> (Vec<Row>, String) {
        let (_, notes) = self.run(&format!("plot {flags} -o numbers.csv"));
        let mut table = csv::Reader::from_path(self.path("numbers.csv")).unwrap();
        (table.deserialize().map(Result::unwrap).collect(), notes)
    }
}

/// Gives some cells of a row, to three decimals where they are numbers.
fn cells(row: &Row, columns: &str) -> String {
    let cell = |name: &str| match row[name].parse::<f64>() {
        Ok(number) => ((1000.0 * number).round() / 1000.0 + 0.0).to_string(),
        Err(_) => row[name].clone(),
    };
    Vec::from_iter(columns.split(' ').map(cell)).join(" ")
}

/// Gives the distinct cells of the rows, in their order.
fn distinct(rows: &[Row], columns: &str) -> Vec<String> {
    let mut all = Vec::from_iter(rows.iter().map(|row| cells(row, columns)));
    all.dedup();
    all
}

pub fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split(&format!(" {name}=\"")).nth(1).unwrap_or_default().split('"').next().unwrap()
}

/// The heights of the longest `shape` in the first setting's colour, which grow downwards.
fn heights<'a>(svg: &'a str, shape: &str) -> Vec<&'a str> {
    let shapes = svg.lines().filter(|line| line.starts_with(shape) && line.contains("#0072B2"));
    let points = attribute(shapes.max_by_key(|line| line.len()).unwrap(), "points");
    points.split(' ').map(|point| point.split_once(',').unwrap().1).collect()
}

/// The place along `axis` of that axis's tick with this `label`.
fn place_of<'a>(svg: &'a str, axis: &str, label: &str) -> &'a str {
    let (lines, anchor) = (Vec::from_iter(svg.lines()), if axis == "y" { "end" } else { "middle" });
    let is_tick = |it: &&[&str]| it[1] == label && attribute(it[0], "text-anchor") == anchor;
    attribute(lines.windows(2).find(is_tick).unwrap()[0], axis)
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
    assert_eq!(drawn, ["10", "40", "0", "20", "60"].map(|score| place_of(&svg, "y", score)));
    assert!(svg.contains("\nSteps\n") && svg.contains("\n1000\n"));

    sandbox.run("plot --x-axis time -o curve.svg");
    let svg = sandbox.read("curve.svg");
    assert!(svg.contains("\nMinutes\n") && !svg.contains("\n1000\n"));
}

#[test]
fn a_band_is_the_range_the_standard_error_or_students_interval() {
    // The mean is 5 and the sample's deviation 2.646, so the standard error is 1.528. At two degrees
    // of freedom t is 4.303.
    let sandbox = Sandbox::new();
    for (seed, score) in [(1, 3.0), (2, 4.0), (3, 8.0)] {
        sandbox.make_run(&format!("a-{seed}"), json!({"seed": seed}), &[score]);
    }
    for (flags, expected, note) in [
        ("", "5 3 8 range", "lowest seed"),
        ("--band standard-error", "5 3.472 6.528 standard-error", "one standard error"),
        ("--band interval", "5 -1.572 11.572 interval", "can miss a rare failure"),
        ("--band none", "5   ", "mean of 3 seeds"),
        ("--band interval runs/a-1", "3   ", "one seed, so it has no band"),
    ] {
        let (rows, notes) = sandbox.numbers_of_plot(flags);
        assert_eq!(distinct(&rows, "value low high band"), [expected]);
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn a_mean_ends_where_a_seed_does_and_the_other_seed_goes_on_alone() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a-1", json!({"seed": 1}), &[0.0; 10]);
    sandbox.make_run("a-2", json!({"seed": 2}), &[40.0]);
    sandbox.write("runs/a-2/games.csv", "steps,seconds,score,length,cut_short\n100,1,40,9,0\n");
    sandbox.write("runs/a-2/metrics.csv", "steps,seconds,score_mean\n500,5,40\n");
    let (rows, _) = sandbox.numbers_of_plot("");
    assert_eq!(distinct(&rows, "seed value"), [" 20", "1 0"]);
    assert_eq!(rows.iter().rfind(|row| row["seed"].is_empty()).unwrap()["steps"], "500");
    sandbox.run("plot -o curve.svg");
    assert!(sandbox.read("curve.svg").contains("\none seed alone\n"));
}

#[test]
fn any_logged_metric_or_the_evaluations_are_drawn_against_frames_under_ones_own_labels() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a", json!({"env": "Pong"}), &[1.0]);
    sandbox.write("runs/a/evaluations.csv", "steps,seconds,eval_score_mean\n500,3,10\n1000,6,30\n");
    for (metric, middle, last) in [("Entropy", "1.45", "1.2"), ("eval_score", "20", "30")] {
        let flags = format!("--metric {metric} -x frames --y-label Up --label a=Mine");
        let points = distinct(&sandbox.numbers_of_plot(&flags).0, "frames value");
        assert!(points.contains(&format!("3000 {middle}")), "{points:?}");
        sandbox.run(&format!("plot {flags} -o a.svg"));
        let svg = sandbox.read("a.svg");
        assert_eq!(heights(&svg, "<polyline").pop().unwrap(), place_of(&svg, "y", last));
        assert!(["Frames", "4k", "Up", "Mine"].iter().all(|it| svg.contains(&format!("\n{it}\n"))));
    }
}

#[test]
fn the_efficiency_curve_and_its_percentiles_are_rliables() {
    let fixture: Value = serde_json::from_str(include_str!("../fixtures/efficiency.json")).unwrap();
    let sandbox = Sandbox::new();
    for (game, seeds) in fixture["scores"].as_object().unwrap() {
        let seeds: Vec<Vec<f64>> = serde_json::from_value(seeds.clone()).unwrap();
        for (seed, scores) in seeds.iter().enumerate() {
            sandbox.make_run(
                &format!("a-{game}-{seed}"),
                json!({"env": game, "seed": seed}),
                scores,
            );
        }
    }
    let theirs: Vec<[f64; 3]> = serde_json::from_value(fixture["curve"].clone()).unwrap();
    let numbers = |row: &Row| ["value", "low", "high"].map(|it| row[it].parse::<f64>().unwrap());
    for (axis, column, tenth) in [("steps", "steps", 100), ("time", "seconds", 60)] {
        let flags = format!("--kind efficiency --smooth 1 --band percentiles -x {axis}");
        let (rows, _) = sandbox.numbers_of_plot(&flags);
        for (number, &[value, low, high]) in (1..).zip(&theirs) {
            let row = rows.iter().find(|row| row[column] == (number * tenth).to_string());
            let ours = numbers(row.unwrap());
            // The two draw different resamples, so the ends agree only to a share of their distance.
            let share = (ours[1] - low).abs().max((ours[2] - high).abs()) / (high - low);
            println!("{number}: {:e}, {share}", ours[0] - value);
            assert!((ours[0] - value).abs() < 1e-12 && share < 0.05, "{ours:?}, not {low}, {high}");
        }
    }

    // By default the band is the interval of the report, whose score is that of all ten episodes.
    let (rows, _) = sandbox.numbers_of_plot("--kind efficiency");
    let [value, low, high] = numbers(rows.last().unwrap());
    let table =
        sandbox.json("report")["settings"][0]["human_normalized"]["interquartile_mean"].take();
    let [least, most]: [f64; 2] = serde_json::from_value(table["interval"].clone()).unwrap();
    assert!((value - table["value"].as_f64().unwrap()).abs() < 1e-12);
    assert!(((high - low) / (most - least) - 1.0).abs() < 0.05, "{low} {high}, not {table}");
    // With five games of five seeds, an interval reaches 3.747 standard errors each way.
    let (rows, _) = sandbox.numbers_of_plot("--kind efficiency --band standard-error");
    let error = numbers(rows.last().unwrap())[2] - value;
    assert!(((high - value) / error - 3.747).abs() < 0.001, "{error}");
}

#[test]
fn an_efficiency_curve_covers_only_what_every_run_has_and_says_what_is_missing() {
    // In Pong random play scores -20.7 and a human 14.6, and in Breakout 1.7 and 30.5.
    let sandbox = Sandbox::new();
    sandbox.make_run("a-Pong-1", json!({"env": "Pong", "seed": 1}), &[14.6; 10]);
    sandbox.make_run("a-Pong-2", json!({"env": "Pong", "seed": 2}), &[-20.7; 5]);
    sandbox.make_run("a-Breakout", json!({"env": "Breakout"}), &[59.3]);
    sandbox.write(
        "runs/a-Breakout/games.csv",
        "steps,seconds,score,length,cut_short\n100,1,59.3,9,0\n",
    );
    sandbox.write("runs/a-Breakout/metrics.csv", "steps,seconds,score_mean\n500,5,59.3\n");
    sandbox.make_run("a-AirRaid", json!({"env": "AirRaid"}), &[900.0]);
    sandbox.make_run("a-Qbert", json!({"env": "Qbert"}), &[]);
    sandbox.make_run("b", json!({"env": "Pong", "gamma": 0.5}), &[-3.05]);
    let (rows, notes) = sandbox.numbers_of_plot("--kind efficiency --compare ppo_cleanrl");
    assert_eq!(
        distinct(&rows[..rows.len() - 1], "setting value band"),
        ["a 1 percentiles", "b 0.5 "]
    );
    let places = distinct(&rows, "setting source steps");
    let ends = ["a runs 500", "b runs 1000", "ppo_cleanrl published 10000000"];
    assert!(places[0] == "a runs 200" && places[places.len() - 3..] == ends, "{places:?}");
    for note in [
        "the curve of a ends with a-Breakout, at 50% of its longest run",
        "left out, with no episode in the log: a-Qbert",
        "the settings cover different games",
        "a has 1 to 2 runs a game",
        "in no aggregate: AirRaid",
        "of 3 runs of 2 games",
        "too narrow with so few seeds",
    ] {
        assert!(notes.contains(note), "{note}: {notes}");
    }
    sandbox.assert_refuses("plot --kind efficiency a-AirRaid", "none of these games has a human");
    sandbox.assert_refuses("plot --kind efficiency a-Qbert", "no episode has ended yet in a-Qbert");
    sandbox.make_run("a-Pong-1", json!({"env": "Pong", "seed": 1}), &[14.6]);
    sandbox.assert_refuses(
        "plot --kind efficiency a-Pong-1 a-Breakout",
        "a-Breakout ends before another run has its first score",
    );
}

#[test]
fn final_scores_are_drawn_at_their_values_and_written_as_numbers() {
    // Normalised, the first setting's runs are 1 to 5. The second's one run, of 4.5, beats four of them.
    let sandbox = Sandbox::new();
    let pong = |normalized: f64| [-20.7 + 35.3 * normalized];
    for seed in 1..=5 {
        sandbox.make_run(
            &format!("a-{seed}"),
            json!({"env": "Pong", "seed": seed}),
            &pong(seed.into()),
        );
    }
    sandbox.make_run("=b", json!({"env": "Pong", "gamma": 0.5}), &pong(4.5));
    sandbox.run("plot runs/a-1 runs --kind improvement -o a.svg");
    let svg = sandbox.read("a.svg");
    let dot = svg.lines().find(|line| line.starts_with("<circle")).unwrap();
    assert_eq!(attribute(dot, "cx"), place_of(&svg, "x", "80"));
    assert!(svg.contains("\n=b over a\n"));

    let numbers = |kind: &str, columns| {
        distinct(&sandbox.numbers_of_plot(&format!("runs/a-1 runs --kind {kind}")).0, columns)
    };
    assert_eq!(numbers("improvement", "setting value"), ["'=b over a 0.8"]);
    assert_eq!(numbers("aggregate", "panel setting value")[..2], ["mean a 3", "mean '=b 4.5"]);
    let shares = ["a 1", "a 0.8", "a 0.6", "a 0.4", "a 0.2", "a 0", "'=b 1", "'=b 0"];
    assert_eq!(numbers("profile", "setting value"), shares);
}

#[test]
fn a_runs_name_stays_text_in_svg_png_and_pdf() {
    let sandbox = Sandbox::new();
    sandbox.make_run("<script>&\"\x07é", json!({}), &[1.0]);
    sandbox.run("plot -o figures/a.svg");
    assert!(sandbox.read("figures/a.svg").contains("\n&lt;script&gt;&amp;\"\\u{7}é\n"));
    // It is drawn from the SVG by a strict parser.
    sandbox.run("plot -o a.PNG");
    let (_, notes) = sandbox.run("plot -o a.pdf --title '中 <b>'");
    assert!(notes.contains("the font lacks the letters 中;"), "{notes}");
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
    sandbox.assert_refuses("plot --band percentiles", "does not use --band percentiles");
    sandbox.assert_refuses("plot --kind efficiency --band range", "does not use --band range");
    sandbox.assert_refuses("plot --kind efficiency --metric entropy", "only scores can be");
    sandbox.assert_refuses("plot --use-max", "curves come from the logs");
    sandbox.assert_refuses(
        "plot -o runs/young/games.csv/a.png",
        "cannot write runs/young/games.csv/a.png",
    );
}
