use super::*;
use std::collections::HashSet;
use std::sync::Barrier;

#[test]
fn results_keep_the_order_of_their_tasks() {
    for count in [1, 2, 5] {
        let workers = Workers::new(count).unwrap();
        assert_eq!(workers.map(0..6, |n| n * n), [0, 1, 4, 9, 16, 25]);
        for length in 0..400 {
            assert!(workers.map(0..length, |n| n).into_iter().eq(0..length));
        }
    }
}

#[test]
fn three_workers_are_three_threads_the_caller_among_them() {
    let together = Barrier::new(3);
    let threads = Workers::new(3).unwrap().map(0..30, |_| {
        together.wait();
        thread::current().id()
    });
    assert!(threads.contains(&thread::current().id()));
    assert_eq!(threads.into_iter().collect::<HashSet<_>>().len(), 3);
}

#[test]
fn a_slow_task_leaves_the_rest_of_its_threads_part_to_another() {
    let done = AtomicUsize::new(0);
    let threads = Workers::new(2).unwrap().map(0..32, |task| {
        while task == 0 && done.load(Relaxed) < 31 {
            thread::yield_now();
        }
        done.fetch_add(1, Relaxed);
        thread::current().id()
    });
    assert!(!threads[1..16].contains(&threads[0]));
}

#[test]
fn helpers_work_while_the_caller_does_something_else_with_tasks_of_its_own() {
    let (workers, together) = (Workers::new(2).unwrap(), Barrier::new(2));
    let meet = |_| {
        together.wait();
    };
    let inner = workers.for_each_while(0..1, meet, || {
        meet(0);
        workers.map(0..3, |n| n + 1)
    });
    assert_eq!(inner, [1, 2, 3]);
}

#[test]
fn a_helpers_panic_reaches_the_caller_and_the_pool_survives() {
    let (workers, together, caller) =
        (Workers::new(2).unwrap(), Barrier::new(2), thread::current().id());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        workers.for_each(0..2, |_| {
            together.wait();
            assert_eq!(thread::current().id(), caller);
        });
    }));
    assert!(outcome.is_err());
    assert_eq!(workers.map(0..3, |n| n + 1), [1, 2, 3]);
}

#[test]
fn a_pool_that_has_moved_to_another_thread_wakes_that_thread() {
    let (workers, (done, is_done)) = (Workers::new(2).unwrap(), std::sync::mpsc::channel());
    thread::spawn(move || {
        let (together, caller) = (Barrier::new(2), thread::current().id());
        workers.for_each(0..2, |_| {
            together.wait();
            // The caller falls asleep while it waits for this task.
            if thread::current().id() != caller {
                thread::sleep(100 * STAY_AWAKE);
            }
        });
        done.send(()).unwrap();
    });
    is_done.recv_timeout(Duration::from_secs(10)).expect("the caller was not woken");
}

#[test]
fn a_trace_has_each_tasks_time_and_the_time_between_jobs() {
    let (workers, pause) = (Workers::new(2).unwrap(), Duration::from_millis(2));
    workers.for_each(0..7, drop);
    workers.start_trace();
    workers.for_each(0..3, |task| thread::sleep(pause * task));
    thread::sleep(pause);
    workers.for_each_while(0..1, drop, || workers.for_each(0..2, |_| thread::sleep(pause)));
    let Trace { jobs, serial } = workers.finish_trace().unwrap();
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.tasks.len())), [3, 1]);
    assert!(jobs[0].tasks[2] >= 2 * pause && jobs[1].meanwhile >= 2 * pause && serial >= pause);
    assert!(workers.finish_trace().is_none());
}

/// Posts jobs until `size` threads are in one of them at once.
fn wait_for_a_team_of(size: usize, team: &Workers) {
    while team.shared.helper_count() + 1 < size {
        thread::yield_now();
    }
    let together = Barrier::new(size);
    team.for_each(0..size, |_| _ = together.wait());
}

#[test]
fn spare_threads_join_the_smallest_team_and_move_on_when_it_is_done() {
    let (workers, both) = (Workers::new(4).unwrap(), Barrier::new(2));
    let sizes = workers.map_in_teams(0..2, |task, team| {
        wait_for_a_team_of(2, team);
        let size = team.shared.helper_count() + 1;
        both.wait();
        if task == 1 {
            wait_for_a_team_of(4, team);
        }
        size
    });
    assert_eq!(sizes, [2, 2]);
}

#[test]
fn teams_give_their_results_in_order_and_survive_a_panic() {
    for count in [1, 2, 5] {
        let workers = Workers::new(count).unwrap();
        for tasks in 0..40 {
            let sum = |task, team: &Workers| team.map(0..task, |n| n + 1).iter().sum::<usize>();
            let sums = workers.map_in_teams(0..tasks, sum);
            assert!(sums.into_iter().eq((0..tasks).map(|n| n * (n + 1) / 2)));
        }
        let fail = |task, team: &Workers| team.for_each(0..9, |n| assert!(task + n < 10));
        assert!(catch_unwind(AssertUnwindSafe(|| workers.map_in_teams(0..3, fail))).is_err());
        assert_eq!(workers.map_in_teams(0..3, |n, _| n + 1), [1, 2, 3]);
    }
}

#[test]
fn a_trace_has_each_teams_own_jobs() {
    let workers = Workers::new(2).unwrap();
    workers.start_trace();
    workers.map_in_teams(1..3, |jobs, team| (0..jobs).for_each(|_| team.for_each(0..5, drop)));
    let Trace { jobs, .. } = workers.finish_trace().unwrap();
    let counts = |team: &Trace| Vec::from_iter(team.jobs.iter().map(|job| job.tasks.len()));
    assert_eq!(Vec::from_iter(jobs[0].teams.iter().map(counts)), [vec![5], vec![5, 5]]);
}
