//! The ranks of an MPI job, which train one agent together. A [`Communicator`] is one rank's link to
//! the others, and without MPI there is only one rank.
//!
//! Every rank must make the same exchanges in the same order.

#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod mpi;

use std::ops::Range;
use std::process::Command;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The variables in which Open MPI, MPICH and MVAPICH tell a rank the size of its job.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"];
const PMIX_RANK: &str = "PMIX_RANK";

/// Makes a child process a run of its own, even if a launcher started this one as a rank.
pub fn keep_out_of_job(command: &mut Command) {
    SIZE_VARIABLES.into_iter().chain([PMIX_RANK]).for_each(|name| _ = command.env_remove(name));
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Communicator {
    pub rank: usize,
    pub ranks: usize,
}

/// Where a rank stands among those on its machine.
pub struct Neighbours {
    pub local_rank: usize,
    /// The ranks that may run on the very cores that this one may, itself included.
    pub on_same_cores: usize,
}

impl Communicator {
    pub const SOLO: Self = Self { rank: 0, ranks: 1 };

    /// Joins the MPI job that this process was launched in, if that has several ranks.
    pub fn join() -> Result<Self> {
        let number = |name| std::env::var(name).ok()?.parse::<usize>().ok();
        // `srun` is an MPI launcher only under --mpi; otherwise its tasks are separate runs.
        let of_slurm = || number(PMIX_RANK).and(number("SLURM_STEP_NUM_TASKS"));
        match SIZE_VARIABLES.into_iter().find_map(number).or_else(of_slurm) {
            Some(ranks @ 2..) => mpi::join(ranks),
            _ => Ok(Self::SOLO),
        }
    }

    /// Waits for the other ranks. A rank that exits without this makes the launcher end them.
    pub fn leave(self) {
        if self != Self::SOLO {
            mpi::leave();
        }
    }

    pub fn leads(self) -> bool {
        self.rank == 0
    }

    /// This rank's part of `0..total`.
    pub fn share(self, total: usize) -> Range<usize> {
        let start = |rank: usize| rank * (total / self.ranks) + rank.min(total % self.ranks);
        start(self.rank)..start(self.rank + 1)
    }

    pub fn share_sizes(self, total: usize) -> Vec<usize> {
        (0..self.ranks).map(|rank| Self { rank, ..self }.share(total).len()).collect()
    }

    /// Sets `sums` to the sums of every rank's numbers.
    pub fn sum(self, ours: &[f32], sums: &mut [f32]) {
        if self == Self::SOLO { sums.copy_from_slice(ours) } else { mpi::sum(ours, sums) }
    }

    /// Gathers every rank's `value`, in the order of the ranks.
    pub fn gather<T: Serialize + DeserializeOwned>(self, value: T) -> Vec<T> {
        if self == Self::SOLO {
            return vec![value];
        }
        let all = mpi::gather(&postcard::to_stdvec(&value).expect("plain data"));
        all.iter().map(|bytes| postcard::from_bytes(bytes).expect("one program")).collect()
    }

    /// Adds up each of `numbers` over the ranks, in their order, so that every rank gets the same bits.
    pub fn totals<const N: usize>(self, numbers: [f64; N]) -> [f64; N] {
        let all = self.gather(numbers.to_vec());
        std::array::from_fn(|at| all.iter().map(|theirs| theirs[at]).sum())
    }

    /// Concatenates every rank's `items`, in the order of the ranks.
    pub fn concat<T: Serialize + DeserializeOwned>(self, items: Vec<T>) -> Vec<T> {
        if self == Self::SOLO { items } else { self.gather(items).into_iter().flatten().collect() }
    }

    pub fn neighbours(self) -> Neighbours {
        if self == Self::SOLO {
            return Neighbours { local_rank: 0, on_same_cores: 1 };
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:")).map(String::from);
        let places = self.gather((sysinfo::System::host_name(), cores));
        let ours = &places[self.rank];
        Neighbours {
            local_rank: places[..self.rank].iter().filter(|(host, _)| *host == ours.0).count(),
            on_same_cores: places.iter().filter(|&place| place == ours).count(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_follow_each_other_and_differ_by_at_most_one() {
        let shares = [0, 1, 2].map(|rank| Communicator { rank, ranks: 3 }.share(8));
        assert_eq!(shares, [0..3, 3..6, 6..8]);
        assert_eq!(Communicator { rank: 1, ranks: 4 }.share_sizes(6), [2, 2, 1, 1]);
    }
}
