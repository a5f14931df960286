//! Stands in for `mpi.rs` in the default build, where there is only one rank.

use anyhow::{Result, bail};

use super::Communicator;

pub fn join(launched: usize) -> Result<Communicator> {
    bail!(
        "this paac was built without MPI, and cannot run as {launched} ranks; build it with PAAC_FEATURES=mpi scripts/run, or start it without mpirun (or with `srun --mpi=none`, for separate runs)"
    )
}

pub fn leave() {}

pub fn sum(ours: &[f32], sums: &mut [f32]) {
    sums.copy_from_slice(ours);
}

pub fn gather(bytes: &[u8]) -> Vec<Vec<u8>> {
    vec![bytes.into()]
}
