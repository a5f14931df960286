//! Damaged input for tests. It is seeded and quick unless `scripts/check fuzz` asks for more.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::{Pcg64, random_stream};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const TOKENS: &str =
    r#"0 -1 9e99 1e-400 18446744073709551615 NaN null true [ ] { } " \ , : é \u0000 -v5 ALE/ M"#;

/// Gives `check` damaged copies of `samples`: `cases` of them, or `PAAC_FUZZ_SECONDS` worth.
pub fn damage(samples: &[impl AsRef<[u8]>], cases: u64, mut check: impl FnMut(&[u8])) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (seed, seconds) = (setting("PAAC_FUZZ_SEED").unwrap_or(1), setting("PAAC_FUZZ_SECONDS"));
    let (mut random, start, mut done) = (random_stream(seed), busy_time(), 0);
    while seconds.map_or(done < cases, |seconds| (busy_time() - start).as_secs() < seconds) {
        let sample = samples.choose(&mut random).unwrap().as_ref();
        let mut bytes = sample.to_vec();
        for _ in 0..1 << random.random_range(0..4) {
            mutate(&mut bytes, &mut random);
        }
        if bytes == sample {
            continue;
        }
        let case = busy_time();
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&bytes))) {
            let (mut file, path) = tempfile::NamedTempFile::new().unwrap().keep().unwrap();
            file.write_all(&bytes).unwrap();
            println!("case {done} of seed {seed} is in {}", path.display());
            resume_unwind(panic);
        }
        assert!(busy_time() - case < TIME_LIMIT, "case {done} of seed {seed} hangs");
        done += 1;
    }
    println!("{done} cases of seed {seed}");
}

/// Gives this thread's time on a processor, which other work on the machine does not stretch.
fn busy_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Pcg64) {
    let mut span = || {
        // Headers and directories lie at the ends.
        let near = random.random_range(0..=bytes.len().min(600));
        let anywhere = random.random_range(0..=bytes.len());
        let start = *[near, bytes.len() - near, anywhere, anywhere].choose(random).unwrap();
        let longest = 1 << random.random_range(0..7);
        start..bytes.len().min(start + random.random_range(1..=longest))
    };
    let (span, other) = (span(), span());
    match random.random_range(0..16) {
        0 => bytes.truncate(span.start),
        1 => drop(bytes.drain(span)),
        2 => drop(bytes.splice(span, bytes[other].to_vec())),
        3 => drop(bytes.splice(span.start..span.start, bytes[other].repeat(40))),
        4 | 5 => {
            let tokens: Vec<_> = TOKENS.split(' ').chain(["\r", "\n", "\u{feff}"]).collect();
            drop(bytes.splice(span, tokens.choose(random).unwrap().bytes()));
        }
        6 | 7 => bytes[span].fill(*[0, 0x7F, 0x80, 0xFF, b'9'].choose(random).unwrap()),
        8 | 9 => random.fill(&mut bytes[span]),
        _ => {
            bytes[span].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.random_range(0..8))
        }
    }
}
