//! Targets for the value.

/// `R[t] = r[t] + d[t] R[t+1]`, with `R[T] = bootstrap`. All are time-major.
pub fn n_step_returns(rewards: &[f32], discounts: &[f32], bootstrap: &[f32]) -> Vec<f32> {
    let mut returns = [rewards, bootstrap].concat();
    for at in (0..rewards.len()).rev() {
        returns[at] += discounts[at] * returns[at + bootstrap.len()];
    }
    returns.truncate(rewards.len());
    returns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_discount_the_future_and_stop_at_a_terminal() {
        let rewards = [1.0, 0.0, 0.0, 1.0, 2.0, -1.0];
        let discounts = [0.5, 0.5, 0.5, 0.0, 0.5, 0.5];
        assert_eq!(
            n_step_returns(&rewards, &discounts, &[8.0, 4.0]),
            [2.5, 0.5, 3.0, 1.0, 6.0, 1.0]
        );
    }
}
