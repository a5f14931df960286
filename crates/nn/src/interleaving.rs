//! The order of a rollout's rows, when groups of its environments were played apart.

/// Joins the `groups`' columns, each of which has a stretch of one length for each of some `steps`. In
/// the result, each step has every group's stretch in turn.
pub fn interleave<'a, T: Clone + 'a>(
    groups: impl Iterator<Item = &'a [T]> + Clone,
    steps: usize,
) -> Vec<T> {
    let mut all = Vec::with_capacity(groups.clone().map(<[T]>::len).sum());
    for (step, group) in (0..steps).flat_map(|step| groups.clone().map(move |it| (step, it))) {
        let length = group.len() / steps;
        all.extend_from_slice(&group[step * length..][..length]);
    }
    all
}

/// The rows that some groups recorded, each in the same number of steps.
pub(crate) struct Interleaving {
    pub steps: usize,
    /// For each group, the place of each of its rows among all.
    pub places: Vec<Vec<usize>>,
}

impl Interleaving {
    pub fn new(rows: &[usize], steps: usize) -> Self {
        let (mut places, mut next) = (vec![Vec::new(); rows.len()], 0..);
        for _ in 0..steps {
            for (places, rows) in places.iter_mut().zip(rows) {
                places.extend(next.by_ref().take(rows / steps));
            }
        }
        Self { steps, places }
    }
}
