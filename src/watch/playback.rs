//! What the playing thread and its viewers share: the latest snapshots, and whether to play on.
//!
//! This is shared state and not a channel, because any number of viewers read the same snapshots,
//! each from its own position.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// So many snapshots are enough for a viewer whose answers take a few seconds to arrive.
const SNAPSHOTS_KEPT: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// With no request for this long the page is closed, and play waits.
const VIEWER_GONE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Playback {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    snapshots: VecDeque<Value>,
    published: usize,
    /// How many of the snapshots had been published when a viewer was last answered.
    delivered: usize,
    /// What is wrong with the checkpoint's file, if anything.
    warning: Option<String>,
    paused: bool,
    steps_asked: usize,
    /// The number of controls received. It lets a viewer tell its own controls from another's.
    controls: usize,
    last_request: Option<Instant>,
}

pub enum Control {
    Play,
    Pause,
    /// Plays one step and pauses.
    Step,
}

impl Playback {
    pub fn publish(&self, snapshot: Value) {
        let mut state = self.change();
        if state.snapshots.len() == SNAPSHOTS_KEPT {
            state.snapshots.pop_front();
        }
        state.snapshots.push_back(snapshot);
        state.published += 1;
    }

    /// Waits a little for play to be allowed, and tells whether to play a step now.
    pub fn await_turn(&self) -> bool {
        let is_turn = |state: &State| {
            let is_watched = state.last_request.is_some_and(|at| at.elapsed() < VIEWER_GONE);
            state.steps_asked > 0 || is_watched && !state.paused
        };
        let mut state = self.wait(self.lock(), is_turn);
        let is_turn = is_turn(&state);
        state.steps_asked = state.steps_asked.saturating_sub(1);
        is_turn
    }

    /// Waits until a viewer has been given the latest snapshot.
    pub fn await_delivery(&self) {
        drop(self.changed.wait_while(self.lock(), |state| state.delivered < state.published));
    }

    pub fn set_warning(&self, warning: Option<String>) {
        self.lock().warning = warning;
    }

    /// Applies a control, and gives its number, counted from 1.
    pub fn control(&self, control: Control) -> usize {
        let mut state = self.change();
        state.paused = !matches!(control, Control::Play);
        state.steps_asked += usize::from(matches!(control, Control::Step));
        state.controls += 1;
        state.controls
    }

    /// The snapshots after the first `seen`, waiting a little for one. A new viewer gets the latest.
    pub fn news(&self, seen: Option<usize>) -> Value {
        let mut state = self.change();
        state.last_request = Some(Instant::now());
        let controls = state.controls;
        let mut state =
            self.wait(state, |state| Some(state.published) != seen || state.controls != controls);
        state.delivered = state.published;
        self.changed.notify_all();
        let unseen = seen.and_then(|seen| state.published.checked_sub(seen)).unwrap_or(1);
        let snapshots = state.snapshots.range(state.snapshots.len().saturating_sub(unseen)..);
        json!({
            "seen": state.published,
            "paused": state.paused,
            "controls": state.controls,
            "warning": state.warning,
            "snapshots": Vec::from_iter(snapshots),
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the state for a change. Waiting threads check it again once the guard is dropped.
    fn change(&self) -> MutexGuard<'_, State> {
        let state = self.lock();
        self.changed.notify_all();
        state
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        until: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self.changed.wait_timeout_while(state, LONGEST_WAIT, |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
