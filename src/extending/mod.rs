//! The examples of docs/extending.md.

mod environment;
mod loss_term;
mod network;

#[test]
fn the_manual_shows_each_example_as_it_is_and_each_is_short() {
    let manual = include_str!("../../docs/extending.md");
    for example in
        [include_str!("loss_term.rs"), include_str!("network.rs"), include_str!("environment.rs")]
    {
        assert!(manual.contains(example) && example.lines().count() < 60, "{example}");
    }
}
