//! Runs that `--time` limits.

use crate::sandbox::{Sandbox, TASK};

#[test]
fn a_timed_run_anneals_by_the_clock_ends_when_its_time_is_up_and_resumes_with_more() {
    let sandbox = Sandbox::new();
    let train =
        |time: &str| sandbox.run(&format!("{TASK} --target-score none --lr 0.01 --time {time}"));
    train("0.5s");
    let column = |name| sandbox.column("runs/paac/metrics.csv", name);
    let (seconds, rates) = (column("seconds"), column("learning_rate"));
    // The log has hundredths of a second, and an update's rate is from the end of the one before.
    assert!(
        seconds[seconds.len() - 1] >= 0.5
            && seconds[..seconds.len() - 1].iter().all(|&it| it <= 0.5)
    );
    let is_on_schedule = |(at, rate): (&f64, &f64)| (rate - 0.01 * (1.0 - at / 0.5)).abs() < 2e-4;
    assert!(rates[0] == 0.01 && seconds.iter().zip(&rates[1..]).all(is_on_schedule));

    let before = sandbox.snapshot();
    assert!(
        train("0.5s").1.contains("a longer --time trains it further")
            && before == sandbox.snapshot()
    );
    assert_eq!(sandbox.json("report runs --score training")["warnings"], serde_json::json!([]));
    let longer = seconds[seconds.len() - 1] + 0.5;
    assert!(train(&longer.to_string()).1.contains("resuming"));
    assert!(column("seconds").len() > seconds.len());
    assert!(sandbox.run("info").0.contains("time changes from 0.5 to"));
}
