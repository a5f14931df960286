//! The two exchanges that ranks make, through the system's MPI.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use mpi::Count;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives};

use super::Communicator;

/// MPI's state is kept in a static, because dropping it waits for every rank, which a rank that has
/// failed must not do.
static UNIVERSE: Mutex<Option<Universe>> = Mutex::new(None);

const TOO_LARGE: &str = "an exchange of under 2 GB (lower --environments)";

pub fn join(launched: usize) -> Result<Communicator> {
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).context("cannot start MPI")?;
    let world = universe.world();
    *UNIVERSE.lock().unwrap() = Some(universe);
    ensure!(
        world.size() as usize == launched,
        "the launcher's {launched} ranks cannot find each other; use the mpirun of the MPI that paac was built with"
    );
    Ok(Communicator { rank: world.rank() as usize, ranks: launched })
}

pub fn leave() {
    SimpleCommunicator::world().barrier();
    UNIVERSE.lock().unwrap().take();
}

pub fn sum(ours: &[f32], sums: &mut [f32]) {
    SimpleCommunicator::world().all_reduce_into(ours, sums, SystemOperation::sum());
}

pub fn gather(bytes: &[u8]) -> Vec<Vec<u8>> {
    let world = SimpleCommunicator::world();
    let mut lengths: Vec<Count> = vec![0; world.size() as usize];
    world.all_gather_into(&Count::try_from(bytes.len()).expect(TOO_LARGE), &mut lengths[..]);
    let (mut starts, mut total) = (Vec::new(), 0 as Count);
    for &length in &lengths {
        starts.push(total);
        total = total.checked_add(length).expect(TOO_LARGE);
    }
    let mut all = vec![0u8; total as usize];
    world
        .all_gather_varcount_into(bytes, &mut PartitionMut::new(&mut all[..], &*lengths, &*starts));
    let part = |(start, length): (Count, Count)| all[start as usize..][..length as usize].to_vec();
    starts.into_iter().zip(lengths).map(part).collect()
}
