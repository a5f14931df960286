//! Numbers that would mislead are marked in every table and figure, or are not shown at all.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Logs that format version 2 wrote of long runs.
const EARLIER_RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-2/runs");
const FORMATS: [&str; 5] = ["text", "markdown", "latex", "csv", "json"];
const KINDS: [&str; 5] = ["curves", "efficiency", "aggregate", "profile", "improvement"];

impl Sandbox {
    /// Gives the words of a figure, and then those of its notes, in one line.
    fn words_of_plot(&self, flags: &str) -> String {
        let (_, notes) = self.run(&format!("plot {flags} -o words.svg"));
        let svg = self.read("words.svg");
        Vec::from_iter(svg.lines().filter(|line| !line.starts_with('<')).chain(notes.lines()))
            .join(" ")
    }

    /// Gives a report with single spaces.
    fn words_of_report(&self, flags: &str) -> String {
        Vec::from_iter(self.run(&format!("report {flags}")).0.split_whitespace()).join(" ")
    }

    /// Gives a cell of the report's CSV, from the first row of that setting and statistic.
    pub fn csv_cell(&self, flags: &str, [setting, statistic, column]: [&str; 3]) -> String {
        let text = self.run(&format!("report {flags} --format csv")).0;
        let mut table = csv::Reader::from_reader(text.as_bytes());
        let at = table.headers().unwrap().iter().position(|it| it == column).unwrap();
        let mut rows = table.records().flatten();
        rows.find(|row| [&row[0], &row[1]] == [setting, statistic]).unwrap()[at].into()
    }
}

/// In Tennis random play scores -23.8 and a human -8.3. One setting never serves, and the other plays
/// as well as a human until the limit ends its episodes.
fn tennis() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, gamma, score, stalled) in [("plays", 0.9, -8.3, 0), ("waits", 0.5, -0.55, 1)] {
        sandbox.make_run(name, json!({"env": "Tennis", "gamma": gamma}), &[score]);
        let rows = [500, 1000].map(|steps| format!("{steps},9,{score},9,1,{stalled}\n")).concat();
        let header = "steps,seconds,score,length,cut_short,stalled";
        sandbox.write(&format!("runs/{name}/games.csv"), format!("{header}\n{rows}"));
    }
    sandbox
}

#[test]
fn a_report_counts_stalls_both_ways_in_every_format() {
    let sandbox = tennis();
    let text = sandbox.words_of_report("");
    for part in [
        "Tennis -8.3 (1) 100.0 -0.55 (1)* 150.0* Tennis, strictly -8.3 (1) 100.0 -23.8 (1) 0.0",
        " mean 100.0 150.0* ",
        " mean, strictly 100.0 0.0 ",
        "until the frame limit: 2 of 2 in Tennis in waits.",
        "waits over plays, in per cent: 100.0*; strictly 0.0.",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(!text.contains("at most"), "{text}");
    let markdown = sandbox.words_of_report("--format markdown");
    assert!(
        markdown.contains(r"| 150.0\* |")
            && markdown.contains("| mean, strictly | | 100.0 | | 0.0 |")
    );
    let latex = sandbox.words_of_report("--format latex");
    // Stalling does not make a score the best.
    for row in [r"{Mean} & \textbf{100.0} & & 150.0 & *", r"strictly} & \textbf{100.0} & & 0.0 &"] {
        assert!(latex.contains(row), "{latex}");
    }
    assert!(latex.contains(r"{Tennis} & \textbf{\boldmath$-$8.3} & & $-$0.6 & *"), "{latex}");
    for (place, cell) in [
        (["waits", "game", "strict_score_mean"], "-23.8"),
        (["waits", "mean", "games_stalled"], "2"),
        (["waits", "mean", "strict_human_normalized_score"], "0.0"),
        (["plays", "mean", "games_stalled"], "0"),
        (["waits", "probability_of_improvement", "strict_probability"], "0.0"),
    ] {
        assert_eq!(sandbox.csv_cell("", place), cell, "{place:?}");
    }
    let waits = sandbox.json("report")["settings"][1].take();
    assert_eq!(waits["strict_human_normalized"]["mean"]["value"], 0.0);
    assert_eq!(waits["games"][0]["runs"][0]["games_stalled"], 2);
    assert!(!sandbox.words_of_report("runs/plays").contains('*'));

    sandbox.write("runs/waits/games.csv", "");
    let text = sandbox.words_of_report("");
    assert!(
        text.contains("has no episodes: waits") && !text.contains("No episode stalled"),
        "{text}"
    );
}

#[test]
fn every_kind_of_figure_marks_stalls_and_draws_the_strict_scores() {
    let sandbox = tennis();
    let marks = [
        ["Tennis*", "strictly counted"],
        ["waits*", "strictly counted"],
        ["waits*", "waits, strictly"],
        ["waits*", "strictly counted"],
        ["waits over plays*", "waits over plays, strictly"],
    ];
    for (kind, marks) in KINDS.into_iter().zip(marks) {
        let words = sandbox.words_of_plot(&format!("--kind {kind}"));
        assert!(marks.iter().all(|mark| words.contains(mark)), "{words}");
        assert!(
            words.contains("2 of 2 in Tennis in waits") && !words.contains("plays, strictly*"),
            "{words}"
        );
    }
    // Only the strict line comes down to -23.8.
    assert!(sandbox.words_of_plot("").contains(" −20 "));
    assert!(sandbox.words_of_plot("--metric score_mean").contains("Tennis*"));
    assert!(!sandbox.words_of_plot("--metric entropy").contains('*'));

    let evaluations = |log: &str| {
        sandbox.write("runs/waits/evaluations.csv", log);
        sandbox.words_of_plot("runs/waits --metric eval_score")
    };
    let words = evaluations(
        "steps,eval_score_mean,eval_strict_score_mean,eval_games_stalled\n900,0,-9,4\n",
    );
    assert!(words.contains("4 of 10 in Tennis") && words.contains("strictly counted"), "{words}");
    assert!(evaluations("steps,eval_score_mean\n900,0\n").contains("did not record their stalls"));
}

#[test]
fn earlier_runs_have_no_record_of_stalls_so_all_that_the_limit_ended_count() {
    let sandbox = Sandbox::new();
    let run = |name: &str| format!("'{EARLIER_RUNS}/{name}'");
    let runs = ["default-DoubleDunk", "default-Qbert"].map(run).join(" ");
    let words = sandbox.words_of_plot(&format!("{runs} --kind aggregate"));
    for part in ["default*", "default, strictly", "at most 30 of 30 in DoubleDunk", "not recorded"]
    {
        assert!(words.contains(part), "{words}");
    }
    let strict = |flags: &str| sandbox.reported(flags)["strict_score"].as_f64().unwrap();
    assert!((strict(&run("default-DoubleDunk")) + 18.6).abs() < 1e-9);
    assert!(
        (strict(&format!("{} --score training", run("default-DoubleDunk"))) + 18.6).abs() < 1e-9
    );
}

#[test]
fn runs_of_unlike_budgets_say_so_in_every_format_and_figure() {
    let timed =
        |workers: u8| json!({"steps": 1e15 as u64, "time": 600, "hardware": {"workers": workers}});
    for ([first, second], budgets) in [
        (
            [json!({"target_score": 5}), json!({"steps": 4000, "target_score": 5})],
            "1,000 steps in a, c; 1,000 steps (ended by its target score) in b",
        ),
        ([json!({}), json!({"steps": 4000})], "1,000 steps (unfinished) in b"),
        ([json!({}), json!({"steps": 990})], "990 steps in b"),
        ([json!({}), timed(2)], "600 seconds on 2 threads in b"),
        (
            [timed(1), json!({"steps": 1e15 as u64, "cpu_time": 600})],
            "600 seconds on 1 thread in a, c; 600 seconds of processor time in b",
        ),
        ([timed(2), timed(1)], "600 seconds on 2 threads in a, c; 600 seconds on 1 thread in b"),
    ] {
        let sandbox = Sandbox::new();
        for (name, mut config, seed, gamma) in
            [("a", first.clone(), 1, 0.9), ("b", second, 2, 0.9), ("c", first, 1, 0.5)]
        {
            (config["seed"], config["gamma"]) = (seed.into(), gamma.into());
            sandbox.make_run(name, config, &[6.0]);
        }
        let says_so = |words: &str| words.contains("had unlike budgets") && words.contains(budgets);
        for format in FORMATS {
            let (output, warnings) = sandbox.run(&format!("report --format {format}"));
            assert!(says_so(&output) && says_so(&warnings), "{output}{warnings}");
        }
        for kind in KINDS.into_iter().filter(|_| budgets.contains("target")) {
            let words = sandbox.words_of_plot(&format!("--kind {kind}"));
            assert!(says_so(&words), "{words}");
        }
        assert!(says_so(&sandbox.run("plot -o a.svg").1));
    }
}

#[test]
fn a_seed_that_its_target_ended_is_not_pooled_in_silence() {
    let sandbox = Sandbox::new();
    let flags = "--frame-limit 40 --max-starting-point 0 -n 1100";
    sandbox.train(&format!("{flags} -f a.ot"));
    sandbox.train(&format!("{flags} -f b.ot --seed 2 --target-score 0"));
    let saying = "unlike budgets: 1,100 steps in a; 1,000 steps (ended by its target score) in b";
    for runs in ["runs", "a.ot b.ot", "runs/a/best.ot runs/b/best.ot"] {
        let (table, warnings) = sandbox.run(&format!("report {runs}"));
        assert!(table.contains(saying) && warnings.contains(saying), "{table}{warnings}");
    }
}

#[test]
fn the_csv_says_which_aggregates_cover_other_games() {
    let sandbox = Sandbox::new();
    for game in ["Phoenix", "Qbert"] {
        sandbox.make_run(&format!("a-{game}"), json!({"env": game}), &[5000.0]);
    }
    let cell =
        |setting, column| sandbox.csv_cell("--compare a2c_sb3_zoo", [setting, "mean", column]);
    assert_eq!(
        [cell("a", "games"), cell("a2c_sb3_zoo", "games"), cell("a", "notes")],
        ["2", "1", ""]
    );
    assert!(cell("a2c_sb3_zoo", "notes").contains("no score on Phoenix"));
    sandbox.make_run("b", json!({"env": "ALE/Qbert-v5"}), &[5000.0]);
    let notes = sandbox.csv_cell("", ["b", "mean", "notes"]);
    assert!(
        notes.contains("cover different games") && notes.contains("sticky_probability"),
        "{notes}"
    );
}

#[test]
fn small_scores_keep_their_digits() {
    let sandbox = Sandbox::new();
    for (seed, score) in [(1, 0.03), (2, 0.05)] {
        sandbox.make_run(
            &format!("a-{seed}"),
            json!({"env": "CartPole-v1", "seed": seed}),
            &[score],
        );
    }
    assert!(sandbox.words_of_report("").contains("CartPole-v1 0.04 ± 0.0141 (2)"));
}

/// A run on one of Gymnasium's environments, which a report reads without making it.
fn gymnasium_run(id: &str, kwargs: Value) -> Value {
    let (observation, action) =
        (json!({"type": "Vector", "shape": [4]}), json!({"type": "Discrete", "n": 2, "start": 0}));
    let spaces = json!({"observation": observation, "action": action});
    json!({"format_version": 2, "env": id, "env_kwargs": kwargs, "env_spaces": spaces, "arch": "mlp"})
}

#[test]
fn an_evaluation_elsewhere_is_never_the_runs_score() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a", gymnasium_run("m:hard", json!({"g": 1})), &[0.5]);
    let save = |name: &str, env: &str, mut protocol: Value, episodes: u8, score: f64| {
        protocol["episodes"] = episodes.into();
        let record = json!({"trained_steps": 1000, "seed": 1, "env": env, "protocol": protocol, "score_mean": score});
        sandbox.write(&format!("runs/a/evaluations/step-1000-{name}.json"), record.to_string());
    };
    save("easy", "m:easy", json!({"env_kwargs": {"g": 1}}), 50, 100.0);
    save("bare", "m:hard", json!({}), 50, 100.0);
    save("other", "m:hard", json!({"env_kwargs": {"g": 2}}), 50, 100.0);
    assert_eq!(sandbox.reported("runs/a")["score"], 0.5);
    save("own", "m:hard", json!({"env_kwargs": {"g": 1}}), 30, 1.0);
    assert_eq!(sandbox.reported("runs/a")["score"], 1.0);
}

fn titles(report: &Value) -> Vec<&str> {
    report["settings"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn titles_are_short_however_much_the_settings_differ() {
    let sandbox = Sandbox::new();
    let kept = sandbox.json(&format!("report '{EARLIER_RUNS}'"));
    assert!(
        titles(&kept).len() > 2 && titles(&kept).iter().all(|it| it.len() < 40),
        "{:?}",
        titles(&kept)
    );

    // Two of these differ only in the middle of a long list.
    for (name, g, odd) in [("a", 1, 7), ("b", 1, 8), ("c", 10, 7)] {
        let map = [[7; 200].as_slice(), &[odd], &[7; 200]].concat();
        let mut config = gymnasium_run("m:task", json!({"g": g, "map": map}));
        config["label"] = "mine".into();
        sandbox.make_run(&format!("same/{name}/run"), config, &[1.0]);
    }
    let runs =
        |names: &str| Vec::from_iter(names.chars().map(|it| format!("runs/same/{it}"))).join(" ");
    assert_eq!(
        titles(&sandbox.json(&format!("report {}", runs("ac")))),
        ["env_kwargs.g=1", "env_kwargs.g=10"]
    );
    let report = sandbox.json(&format!("report {}", runs("abc")));
    assert_eq!(std::collections::BTreeSet::from_iter(titles(&report)).len(), 3);
    assert!(titles(&report).iter().all(|it| it.chars().count() <= 64), "{:?}", titles(&report));
    let (table, warnings) = sandbox.run(&format!("report {}", runs("abc")));
    assert!(
        table.lines().chain(warnings.lines()).all(|line| line.len() < 550),
        "{table}{warnings}"
    );
}

#[test]
fn an_environments_name_and_a_label_stay_text_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.make_run("a", gymnasium_run("<function>:CartPole-v1", Value::Null), &[1.0]);
    sandbox.make_run("b", json!({"env": "Pong"}), &[1.0]);
    let flags = "--compare ppo_cleanrl --label 'ppo_cleanrl=- # *it*'";
    let markdown = sandbox.run(&format!("report {flags} --format markdown")).0;
    assert!(
        markdown.contains(r"| \<function\>:CartPole-v1 |") && !markdown.contains(" <"),
        "{markdown}"
    );
    assert!(markdown.contains("\n\\- \\# \\*it\\* is published"), "{markdown}");
    assert!(
        sandbox
            .words_of_report("--format latex")
            .contains(r"{\textless{}function\textgreater{}:Cart")
    );
    assert!(sandbox.words_of_plot("").contains("&lt;function&gt;:CartPole-v1"));
}
